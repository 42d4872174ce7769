// What a run asks of its workers, and hears from them. All of it is plain data, so a worker may be on another thread.
import type { OperatorInfo } from '../../core/savepoint/model.ts';
import type { RestoreOptions } from '../../core/savepoint/restore-plan.ts';
import type { Clock } from '../../core/time.ts';
import type { StateEntry } from '../../formats/drey/manifest.ts';
import type { Storage } from '../../formats/storage.ts';
import type { LogLevel, LogLine } from '../api/runtime-context.ts';
import type { SenderStatus } from '../exchange/batch.ts';
import type { Port } from '../exchange/exchange.ts';
import type { Metric } from '../metrics/metric-group.ts';
import type { LateOutput, SnapshotRequest } from '../runtime/operator.ts';
import type { SubtaskReading } from '../runtime/pipeline.ts';
import type { SourceStatus } from '../runtime/source-status.ts';
import type { levelDisk } from '../state/level/disk.ts';
import type { Effort } from '../state/subtask-state.ts';

/** What a worker takes from the world around it. */
export interface World {
  readonly clock: Clock;
  readonly storage: Storage;
  readonly openDisk: typeof levelDisk;
}

export interface Outline {
  readonly name: string;
  readonly workers: number;
  /** The same for two workers exactly if they have built the same graph. */
  readonly shape: readonly { readonly label: string; readonly state: string }[];
}

export interface Assignment extends RestoreOptions {
  readonly worker: number;
  readonly attempt: number;
  readonly runId: string;
  readonly from: string | undefined;
  readonly rewindOutput: boolean;
  readonly folder: string;
  readonly nextCheckpoint: number;
  readonly logLevel: LogLevel;
  /** This worker's share. Absent on the heap backend. */
  readonly level: { readonly folder: string; readonly cacheSize: number; readonly writeBufferSize: number } | undefined;
}

export interface Tally {
  readonly recordsRead: number;
  readonly late: readonly LateOutput[];
}

export interface WorkerStatus extends Tally {
  readonly sources: readonly SourceStatus[];
  readonly subtasks: readonly SubtaskReading[];
}

export interface WorkerCheckpoint extends Tally {
  readonly subtasks: readonly (OperatorInfo<StateEntry> & { readonly status: SenderStatus })[];
  /** How long its sources were held. */
  readonly pausedMs: number;
}

export interface WorkerCalls<Link = Port> {
  plan(params: Readonly<Record<string, unknown>>, parallelism: number | undefined): Promise<Outline>;
  open(assignment: Assignment, links: readonly (Link | undefined)[]): Promise<void>;
  /** Starts it, or changes how it ends. */
  run(ending: { readonly drains: boolean; readonly endsInput: boolean }): Promise<void>;
  /** Resolves once a checkpoint would hold the records up only briefly. */
  saveAhead(effort: Effort): Promise<void>;
  /** Resolves once its part is durable. */
  checkpoint(request: SnapshotRequest): Promise<WorkerCheckpoint>;
  commit(): Promise<void>;
  metrics(): Promise<Metric[]>;
  close(): Promise<void>;
}

export interface WorkerEvents {
  restored(rows: number): void;
  /** A few times a second while it is busy, and otherwise once. */
  status(status: WorkerStatus): void;
  /** All its subtasks have ended, and have drained if that is `true`. */
  finished(hasDrained: boolean): void;
  failed(error: unknown): void;
  log(line: LogLine): void;
  notice(message: string): void;
}

export interface HiredWorker<Link = unknown> extends WorkerCalls<Link> {
  /** Ends it at once, whatever it is doing, if that can be done. */
  dismiss(): Promise<void>;
}

/** Where workers run. */
export interface Host<Link = unknown> {
  /** Changes when the job's code does. */
  digest(): Promise<string>;
  hire(index: number, events: WorkerEvents): HiredWorker<Link>;
  /** The two ends of a connection between two workers. */
  link(): readonly [Link, Link];
}
