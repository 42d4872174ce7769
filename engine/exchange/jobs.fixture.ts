// For tests of jobs at any parallelism. Their workers take turns on the calling thread.
import { defineJob, startJob } from 'drey';
import { onTestFinished, vi } from 'vitest';

export const upTo = (count) => Array.from({ length: count }, (_, i) => i);
export const ascending = (numbers) => numbers.toSorted((a, b) => a - b);

/** Starts a job whose `build(job)` gives the stream that is gathered in `output`. It ends with the test. */
export function start(build, options = {}, jobOptions = {}) {
  const [output, notices] = [[], []];
  const job = defineJob('test', jobOptions, (job) => {
    build(job).sink('output', { write: (record) => void output.push(record) });
  });
  const running = startJob(job, { onNotice: (notice) => notices.push(notice), restarts: 0, ...options });
  running.done.catch(() => {});
  onTestFinished(() => running.stop().catch(() => {}));
  return Object.assign(running, { output, notices });
}

export async function outputOf(...given) {
  const running = start(...given);
  await running.done;
  return running.output;
}

export const until = (isDone) => vi.waitUntil(isDone, { timeout: 30_000, interval: 2 });
