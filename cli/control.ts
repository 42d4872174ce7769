import { counted, formatBytes, formatCount, formatSeconds } from '../core/units.ts';
import { type ControlOptions, controlJob, listJobs } from '../engine/control/client.ts';
import { checkpointDirOf } from '../engine/run/options.ts';
import type { StopOptions } from '../engine/run/reports.ts';
import { printJson } from './report.ts';
import { reportRun } from './run-report.ts';
import { columnsTitled, TableLayout } from './table.ts';
import { harmless, print, say } from './terminal.ts';

const COLUMNS = columnsTitled(['job', 'state', '>records', '>a second', 'watermark', 'last checkpoint']);

export async function list(options: ControlOptions & { json?: boolean }): Promise<void> {
  const jobs = await listJobs(options);
  if (options.json) return printJson(jobs);
  if (jobs.length === 0) {
    say(`No job is running or can be resumed in ${checkpointDirOf(options)}.`);
    return;
  }
  const rows = jobs.map((job) => {
    const { lastCheckpoint: last } = job;
    const figures = 'pid' in job ? [formatCount(job.recordsRead), formatCount(job.recordsPerSecond)] : ['', ''];
    const watermark = 'pid' in job && job.watermark !== undefined ? new Date(job.watermark).toJSON() : '';
    const checkpoint = last ? `${last.number}, ${ago(last.takenAt)}` : 'pid' in job ? 'none' : '';
    return [job.job, job.state, ...figures, watermark, checkpoint];
  });
  const table = new TableLayout(COLUMNS, rows);
  const notes = jobs.map((job) => `${harmless(`${job.job}: ${job.summary}`)}\n`);
  await print(`${table.header()}${table.rows(rows)}\n${notes.join('')}`);
}

function ago(time: number): string {
  const seconds = Math.max(0, (Date.now() - time) / 1000);
  return seconds < 120 ? `${formatSeconds(seconds)} ago` : new Date(time).toJSON();
}

export async function savepoint(name: string, path: string, options: ControlOptions): Promise<void> {
  const { rows, storedBytes } = await controlJob(name, options).savepoint(path);
  say(`Saved ${counted(rows, 'row')} of state (${formatBytes(storedBytes)}) to ${path}. Job "${name}" goes on.`);
}

export async function stop(name: string, options: ControlOptions & StopOptions): Promise<void> {
  const summary = await controlJob(name, options).stop(options);
  reportRun({
    ...summary,
    from: undefined,
    savepoint: summary.savepoint && { ...summary.savepoint, path: options.savepoint ?? summary.savepoint.path },
  });
}
