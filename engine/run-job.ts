import { join } from 'node:path';
import { DreyError } from '../core/errors.ts';
import { observeReads } from '../core/savepoint/model.ts';
import type { RestoreOptions } from '../core/savepoint/restore-plan.ts';
import { type Clock, systemClock } from '../core/time.ts';
import { checkDestination, type Written, writeDreySavepoint } from '../formats/drey/writer.ts';
import { readSavepoint } from '../formats/open.ts';
import { localStorage, type Storage } from '../formats/storage.ts';
import type { JobDefinition } from './api/job.ts';
import { bindParams } from './api/params.ts';
import type { LogLevel, LogLine } from './api/runtime-context.ts';
import { pathStep } from './connectors/late-sink.ts';
import { environmentOf, restoresFor } from './prepare.ts';
import type { Graph } from './runtime/graph.ts';
import { LocalHost } from './runtime/local-host.ts';
import { formatLogLine } from './runtime/logger.ts';
import { type Listeners, Monitor, type RunProgress } from './runtime/monitor.ts';
import type { LateOutput } from './runtime/operator.ts';
import { Pipeline } from './runtime/pipeline.ts';

export type { RunProgress };

export interface RunOptions extends RestoreOptions, Listeners {
  /** Text is converted to the types that the job's schema names. */
  readonly params?: Readonly<Record<string, unknown>>;
  /** A savepoint to start from. */
  readonly from?: string;
  /** Where to save the state when the input ends or the job is stopped. Timers and windows then stay open. */
  readonly savepoint?: string;
  /** Fires all timers and windows even though there is a savepoint to write, or the job is stopped. */
  readonly drain?: boolean;
  /** Lets a restore remove output that was written after its savepoint. */
  readonly rewindOutput?: boolean;
  /** Where jobs keep their own files, such as late records. The default is `.drey`. */
  readonly checkpointDir?: string;
  /** Stops the job. With neither `savepoint` nor `drain`, that discards its state and its uncommitted output. */
  readonly signal?: AbortSignal;
  /** The least level that is logged. The default is `'info'`. */
  readonly logLevel?: LogLevel;
  /** Hears what the job's functions log. The default prints it to stderr. */
  readonly onLog?: (line: LogLine) => void;
}

export interface RunSummary {
  readonly job: string;
  readonly recordsRead: number;
  /** Whether `signal` ended the job before its input did. */
  readonly stopped: boolean;
  readonly drained: boolean;
  readonly savepoint?: Written & { readonly path: string };
  /** The records that came too late for an operator that has no late output, and the folders that hold them. */
  readonly late: readonly LateOutput[];
  /** Opening includes the restore. */
  readonly seconds: { readonly opening: number; readonly running: number; readonly saving: number };
}

/** What a run takes from the world around it. */
export interface Surroundings {
  readonly clock: Clock;
  readonly storage: Storage;
}

/** Runs a job in this process until its input ends or it is stopped. */
export function runJob(job: JobDefinition, options: RunOptions = {}): Promise<RunSummary> {
  return runIn({ clock: systemClock, storage: localStorage }, job, options);
}

export async function runIn(surroundings: Surroundings, job: JobDefinition, options: RunOptions): Promise<RunSummary> {
  const { clock, storage } = surroundings;
  const { savepoint: path, onProgress, onNotice = console.error } = options;
  const lap = stopwatch();
  const { params, explain } = bindParams(job, options.params ?? {});
  const plan = job.plan(params);
  plan.graph.checkDiversionsAreRead();
  if (path !== undefined) await checkDestination(storage, path);
  const restores = await loadRestores(surroundings, plan.graph, options);

  const host = new LocalHost(clock);
  const run = environmentOf(plan, {
    ...surroundings,
    jobName: job.name,
    params,
    workFolder: join(options.checkpointDir ?? '.drey', pathStep(job.name)),
    rewindOutput: options.rewindOutput ?? false,
    log: { level: options.logLevel ?? 'info', write: options.onLog ?? ((line) => console.error(formatLogLine(line))) },
    wake: host.wake,
    notice: onNotice,
  });
  const pipeline = new Pipeline(plan.graph, run, restores);
  const drained = options.drain || path === undefined;
  try {
    await pipeline.open().catch((error) => Promise.reject(explain(error)));
    const opening = lap();
    const { report } = new Monitor(pipeline, clock, { ...options, onNotice });
    const stopped = (await host.drive(pipeline, drained, options.signal, report)) === 'stopped';
    if (stopped && options.drain) {
      pipeline.sources.end();
      await host.drive(pipeline, drained, undefined, report);
    } else if (stopped && path === undefined) {
      throw new DreyError(
        'STOPPED',
        `Job "${job.name}" was stopped. Its state and its uncommitted output were discarded.`,
        {
          hint: 'Run it with --savepoint FOLDER to keep both when it is stopped.',
        },
      );
    }
    const running = lap();
    const draft = { job: job.name, createdAt: clock.now(), drained, operators: await pipeline.snapshot() };
    const onWritten = ({ rows }: Written) => onProgress?.({ phase: 'saving', count: rows });
    const savepoint =
      path === undefined ? undefined : { ...(await writeDreySavepoint(storage, path, draft, onWritten)), path };
    await pipeline.commit();
    const seconds = { opening, running, saving: lap() };
    options.onMetrics?.(pipeline.metrics());
    await pipeline.close();
    const { recordsRead } = pipeline.sources;
    return { job: job.name, recordsRead, stopped, drained, savepoint, late: [...run.lateOutput.values()], seconds };
  } catch (error) {
    await pipeline.close().catch(() => {}); // the first failure is the one to report
    throw error;
  }
}

async function loadRestores({ storage, clock }: Surroundings, graph: Graph, options: RunOptions) {
  if (options.from === undefined) return undefined;
  let count = 0;
  const onRead = (rows: number) => options.onProgress?.({ phase: 'restoring', count: (count += rows) });
  return restoresFor(graph, observeReads(await readSavepoint(storage, options.from), onRead), options, clock.now());
}

/** Gives the seconds since it was last called. */
function stopwatch(): () => number {
  let last = performance.now();
  return () => (-last + (last = performance.now())) / 1000;
}
