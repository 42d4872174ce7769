import { appendFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { io } from '../core/errors.ts';
import { counted, formatCount } from '../core/units.ts';
import type { Metric } from '../engine/metrics/metric-group.ts';
import type { RunOptions } from '../engine/run/options.ts';
import type { RunProgress } from '../engine/run/reports.ts';
import { runJob } from '../engine/run/start-job.ts';
import { formatLogLine } from '../engine/runtime/logger.ts';
import { isTimeHeld } from '../engine/runtime/source-status.ts';
import { ProgressLine } from './progress.ts';
import { reportRun } from './run-report.ts';
import { harmless, interruptible, say } from './terminal.ts';

type RunFlags = RunOptions & { param?: Record<string, string>; metrics?: string };

export async function run(path: string, { param: params, metrics, ...options }: RunFlags): Promise<void> {
  const line = new ProgressLine();
  const view = process.stderr.isTTY ? await import('./live-view.ts') : undefined;
  const listeners: RunOptions = {
    onProgress: (progress) =>
      line.update(
        () => [describeProgress(progress), ...progress.status().warnings.map(harmless)].join('\n  '),
        progress.phase === 'running'
          ? view && ((...size) => view.liveView(describeProgress(progress), progress.status(), ...size))
          : undefined,
      ),
    onMetrics: metrics === undefined ? undefined : metricsFile(metrics),
    onNotice: say,
    onLog: (entry) => say(formatLogLine(entry)),
  };
  const running = interruptible((signal) => {
    signal.addEventListener('abort', () =>
      say('Stopping after a last checkpoint. A second Ctrl-C ends the job at once.'),
    );
    return runJob(path, { ...options, ...listeners, params, signal });
  });
  // One more turn lets the answer to "drey stop" go out.
  reportRun(await running.finally(() => setImmediate(line.clear())));
}

function metricsFile(path: string): (metrics: readonly Metric[]) => void {
  const append = (text: string) => io('write', path, () => appendFileSync(path, text));
  append(''); // so that a wrong path is found before the job runs
  return (metrics) => {
    const time = new Date();
    append(metrics.map((metric) => `${JSON.stringify({ time, ...metric })}\n`).join(''));
  };
}

function describeProgress({ phase, count, status }: RunProgress): string {
  if (phase !== 'running') return `${phase === 'saving' ? 'Saving' : 'Restoring'}: ${counted(count, 'row')}`;
  const { state, recordsPerSecond, sources, summary } = status();
  const figures = `${counted(count, 'record')}, ${formatCount(recordsPerSecond)} a second`;
  return harmless(
    `${state === 'stopping' ? 'Stopping' : 'Running'}: ${figures}${isTimeHeld(sources) ? `. ${summary}` : ''}`,
  );
}
