import { loadJob } from '../engine/load-job.ts';
import { type RunOptions, type RunProgress, type RunSummary, runJob } from '../engine/run-job.ts';
import { guardProcess } from './guard.ts';
import { ProgressLine } from './progress.ts';
import { interruptible, say } from './terminal.ts';
import { counted, formatBytes, formatCount, formatSeconds } from './units.ts';

type RunFlags = RunOptions & { param?: Record<string, string> };

export async function run(path: string, { param: params, ...options }: RunFlags): Promise<void> {
  const line = new ProgressLine();
  let runningSince: number | undefined;
  const onProgress = (progress: RunProgress) => {
    if (progress.phase === 'running') runningSince ??= performance.now();
    line.update(() => describeProgress(progress, (performance.now() - (runningSince ?? 0)) / 1000));
  };
  const summary = await guardProcess(path, async () => {
    const job = await loadJob(path);
    return interruptible((signal) => {
      signal.addEventListener('abort', () => say('Stopping. A second Ctrl-C ends the job at once.'));
      return runJob(job, { ...options, params, signal, onProgress, onNotice: say });
    });
  }).finally(() => line.clear());
  report(summary, options);
}

function describeProgress({ phase, count }: RunProgress, seconds: number): string {
  if (phase !== 'running') return `${phase === 'saving' ? 'Saving' : 'Restoring'}: ${counted(count, 'row')}`;
  const rate = seconds < 0.1 ? '' : ` in ${formatSeconds(seconds)}, ${formatCount(count / seconds)} a second`;
  return `Running: ${counted(count, 'record')}${rate}`;
}

function report({ job, recordsRead, stopped, drained, savepoint, seconds }: RunSummary, { from }: RunOptions): void {
  if (from !== undefined) say(`Restored ${from} in ${formatSeconds(seconds.opening)}.`);
  const records = counted(recordsRead, 'record');
  say(`Job "${job}" ${stopped ? 'was stopped after' : 'read'} ${records} in ${formatSeconds(seconds.running)}.`);
  if (!savepoint) return;
  const state = `${counted(savepoint.rows, 'row')} of ${drained ? 'drained ' : ''}state`;
  say(
    `Saved ${state} (${formatBytes(savepoint.storedBytes)}) to ${savepoint.path} in ${formatSeconds(seconds.saving)}.`,
  );
}
