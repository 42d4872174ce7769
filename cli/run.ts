import { appendFileSync } from 'node:fs';
import { io } from '../core/errors.ts';
import { loadJob } from '../engine/load-job.ts';
import type { Metric } from '../engine/metrics/metric-group.ts';
import { type RunOptions, type RunProgress, type RunSummary, runJob } from '../engine/run-job.ts';
import { formatLogLine } from '../engine/runtime/logger.ts';
import { guardProcess } from './guard.ts';
import { ProgressLine } from './progress.ts';
import { harmless, interruptible, say } from './terminal.ts';
import { counted, formatBytes, formatCount, formatSeconds } from './units.ts';

type RunFlags = RunOptions & { param?: Record<string, string>; metrics?: string };

export async function run(path: string, { param: params, metrics, ...options }: RunFlags): Promise<void> {
  const onMetrics = metrics === undefined ? undefined : metricsFile(metrics);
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
      return runJob(job, {
        ...options,
        params,
        signal,
        onProgress,
        onMetrics,
        onNotice: say,
        onLog: (entry) => say(formatLogLine(entry)),
      });
    });
  }).finally(() => line.clear());
  report(summary, options);
}

function metricsFile(path: string): (metrics: readonly Metric[]) => void {
  const append = (text: string) => io('write', path, () => appendFileSync(path, text));
  append(''); // so that a wrong path is found before the job runs
  return (metrics) => {
    const time = new Date();
    append(metrics.map((metric) => `${JSON.stringify({ time, ...metric })}\n`).join(''));
  };
}

function describeProgress({ phase, count, status }: RunProgress, seconds: number): string {
  if (phase !== 'running') return `${phase === 'saving' ? 'Saving' : 'Restoring'}: ${counted(count, 'row')}`;
  const rate = seconds < 0.1 ? '' : ` in ${formatSeconds(seconds)}, ${formatCount(count / seconds)} a second`;
  const { sources = [], summary = '' } = status?.() ?? {};
  const isTimed = sources.some(({ state, heldBy }) => heldBy || state === 'waiting' || state === 'idle');
  return harmless(`Running: ${counted(count, 'record')}${rate}${isTimed ? `. ${summary}` : ''}`);
}

function report(summary: RunSummary, { from }: RunOptions): void {
  const { job, recordsRead, stopped, drained, savepoint, late, seconds } = summary;
  if (from !== undefined) say(`Restored ${from} in ${formatSeconds(seconds.opening)}.`);
  const records = counted(recordsRead, 'record');
  say(`Job "${job}" ${stopped ? 'was stopped after' : 'read'} ${records} in ${formatSeconds(seconds.running)}.`);
  for (const { uid, records, folder } of late)
    say(`${counted(records, 'record')} came too late for "${uid}": see ${folder}`);
  if (!savepoint) return;
  const state = `${counted(savepoint.rows, 'row')} of ${drained ? 'drained ' : ''}state`;
  say(
    `Saved ${state} (${formatBytes(savepoint.storedBytes)}) to ${savepoint.path} in ${formatSeconds(seconds.saving)}.`,
  );
}
