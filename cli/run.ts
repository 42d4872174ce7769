import { loadJob } from '../engine/load-job.ts';
import { type RunOptions, type RunProgress, type RunSummary, runJob } from '../engine/run-job.ts';
import { guardProcess } from './guard.ts';
import { ProgressLine } from './progress.ts';
import { interruptible, say } from './terminal.ts';
import { counted, formatBytes, formatCount, formatSeconds } from './units.ts';

export async function run(
  path: string,
  { param, ...options }: RunOptions & { param?: Record<string, string> },
): Promise<void> {
  const line = new ProgressLine();
  const startedAt = performance.now();
  const onProgress = (progress: RunProgress) =>
    line.update(() => describeProgress(progress, (performance.now() - startedAt) / 1000));
  const summary = await guardProcess(path, async () => {
    const job = await loadJob(path);
    return interruptible((signal) => runJob(job, { ...options, params: param, signal, onProgress, onNotice: say }));
  }).finally(() => line.clear());
  report(summary, options);
}

function describeProgress({ phase, count }: RunProgress, seconds: number): string {
  if (phase === 'running')
    return `Running: ${counted(count, 'record')} in ${formatSeconds(seconds)}, ${formatCount(count / seconds)} a second`;
  return `${phase === 'saving' ? 'Saving' : 'Restoring'}: ${counted(count, 'row')}`;
}

function report({ job, recordsRead, stopped, drained, savepoint, seconds }: RunSummary, { from }: RunOptions): void {
  if (from !== undefined) say(`Restored ${from} in ${formatSeconds(seconds.opening)}.`);
  say(
    `Job "${job}" ${stopped ? 'was stopped after' : 'read'} ${counted(recordsRead, 'record')} in ${formatSeconds(seconds.running)}.`,
  );
  if (!savepoint) return;
  const { rows, storedBytes, path } = savepoint;
  say(
    `Saved ${counted(rows, 'row')} of ${drained ? 'drained ' : ''}state (${formatBytes(storedBytes)}) to ${path} in ${formatSeconds(seconds.saving)}.`,
  );
}
