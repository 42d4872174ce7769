import { randomUUID } from 'node:crypto';
import { DreyError } from '../core/errors.ts';
import { observeReads } from '../core/savepoint/model.ts';
import { planRestore, type RestoreOptions, refusal } from '../core/savepoint/restore-plan.ts';
import { type Clock, systemClock } from '../core/time.ts';
import { checkDestination, type Written, writeDreySavepoint } from '../formats/drey/writer.ts';
import { readSavepoint } from '../formats/open.ts';
import { localStorage, type Storage } from '../formats/storage.ts';
import type { JobDefinition } from './api/job.ts';
import { bindParams } from './api/params.ts';
import type { Graph } from './runtime/graph.ts';
import { LocalHost } from './runtime/local-host.ts';
import { Pipeline } from './runtime/pipeline.ts';

export interface RunOptions extends RestoreOptions {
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
  /** Stops the job. With neither `savepoint` nor `drain`, that discards its state and its uncommitted output. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: RunProgress) => void;
  /** Hears what is worth knowing but is no error. The default prints it to stderr. */
  readonly onNotice?: (message: string) => void;
}

export interface RunProgress {
  readonly phase: 'restoring' | 'running' | 'saving';
  /** Records read while running, and otherwise rows of state. */
  readonly count: number;
}

export interface RunSummary {
  readonly job: string;
  readonly recordsRead: number;
  /** Whether `signal` ended the job before its input did. */
  readonly stopped: boolean;
  readonly drained: boolean;
  readonly savepoint?: Written & { readonly path: string };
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
  const { savepoint: path, signal, onProgress, onNotice: notice = console.error } = options;
  const lap = stopwatch();
  const { params, explain } = bindParams(job, options.params ?? {});
  const graph = job.plan(params);
  if (path !== undefined) await checkDestination(storage, path);
  const restores =
    options.from === undefined ? undefined : await loadRestores(surroundings, options.from, graph, options);

  const host = new LocalHost(clock);
  const run = {
    jobName: job.name,
    params,
    clock,
    storage,
    runId: randomUUID(),
    rewindOutput: options.rewindOutput ?? false,
    wake: host.wake,
    notice,
  };
  const pipeline = new Pipeline(graph, run, restores);
  const drains = options.drain || path === undefined;
  try {
    await pipeline.open().catch((error) => Promise.reject(explain(error)));
    const opening = lap();
    const report = () => onProgress?.({ phase: 'running', count: pipeline.recordsRead });
    const stopped = (await host.drive(pipeline, drains, signal, report)) === 'stopped';
    if (stopped && options.drain) {
      pipeline.endInput();
      await host.drive(pipeline, drains, undefined, report);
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
    const draft = { job: job.name, createdAt: clock.now(), drained: drains, operators: await pipeline.snapshot() };
    const written =
      path === undefined
        ? undefined
        : await writeDreySavepoint(storage, path, draft, ({ rows }) => onProgress?.({ phase: 'saving', count: rows }));
    await pipeline.commit();
    const seconds = { opening, running, saving: lap() };
    await pipeline.close();
    return {
      job: job.name,
      recordsRead: pipeline.recordsRead,
      stopped,
      drained: drains,
      savepoint: written && { ...written, path: path! },
      seconds,
    };
  } catch (error) {
    await pipeline.close().catch(() => {}); // the first failure is the one to report
    throw error;
  }
}

async function loadRestores({ storage, clock }: Surroundings, path: string, graph: Graph, options: RunOptions) {
  const savepoint = await readSavepoint(storage, path);
  let count = 0;
  const onRead = (rows: number) => options.onProgress?.({ phase: 'restoring', count: (count += rows) });
  const declared = graph.nodes.flatMap(({ uid, keyType, states }) =>
    uid === undefined ? [] : [{ uid, keyType, states }],
  );
  const { operators, problems } = planRestore(observeReads(savepoint, onRead), declared, options, clock.now());
  if (problems.length > 0) throw refusal(path, problems);
  return operators;
}

/** Gives the seconds since it was last called. */
function stopwatch(): () => number {
  let last = performance.now();
  return () => (-last + (last = performance.now())) / 1000;
}
