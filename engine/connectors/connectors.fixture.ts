import { defineJob, runJob } from 'drey';

/** Runs a source into a list. */
export async function collect(source, options = {}, sourceOptions = {}) {
  const records = [];
  const job = defineJob('collect', (job) => {
    job.source('input', source, sourceOptions).sink('list', { write: (record) => void records.push(record) });
  });
  await runJob(job, options);
  return records;
}
