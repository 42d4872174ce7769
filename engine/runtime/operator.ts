// What a stage asks of an operator, and what it gives it.
import type { Batch as Rows } from '../../core/columns/column.ts';
import type { Chunk } from '../../core/savepoint/model.ts';
import type { OperatorRestore } from '../../core/savepoint/restore-plan.ts';
import type { Type } from '../../core/schema/types.ts';
import type { Clock } from '../../core/time.ts';
import type { Table } from '../../formats/drey/chunk-file.ts';
import type { Storage } from '../../formats/storage.ts';
import type { CachedFile, RuntimeContext } from '../api/runtime-context.ts';
import type { Batch } from '../exchange/batch.ts';
import type { MetricGroup } from '../metrics/metric-group.ts';
import type { Keep, StateSize, StateSnapshot } from '../state/ledger.ts';
import type { Level } from '../state/level/cache.ts';
import type { Effort } from '../state/subtask-state.ts';
import type { LogOutput } from './logger.ts';
import type { Resources } from './resources.ts';

/** Hands a record on. The timestamp is NaN where there is none. */
export type Emit = (record: unknown, timestamp: number) => void;

/** As `Emit`. The head of a stage is also told the record's index in the batch that it was last prepared for. */
export type Input = (record: unknown, timestamp: number, index?: number) => void;

export interface Output {
  readonly emit: Emit;
  /** The way to the side output with this name. */
  side(tag: string): Emit;
  watermark(time: number): void;
}

export interface SnapshotRequest {
  /** Nothing runs after it. */
  readonly isLast: boolean;
  /** It is the last, or a savepoint, so no output may be left open. */
  readonly closesOutput: boolean;
  /** The job has finished, and its state is not wanted. */
  readonly onlySinks: boolean;
}

export interface OperatorSnapshot {
  readonly watermark?: number;
  readonly states: readonly StateSnapshot[];
}

/** The calls never overlap. An operator emits only from within one of them. */
export interface Operator {
  /** One for each port. */
  readonly inputs: readonly Input[];
  open?(): Promise<void>;
  prepare?(batch: Batch): void;
  /** An operator that has this must pass the watermark on. */
  watermark?(time: number): void;
  /** Does some work that no record asked for, such as firing timers. Says whether there was any. */
  step?(isBlocked: boolean): boolean;
  /** The processing time at which `step` will have work, unless `wake` is called first. */
  nextStepAt?(isBlocked: boolean): number;
  /** Whether it has more to emit or to write, and so cannot finish yet. */
  isBusy?(): boolean;
  /** Whether its stage, and those before it, should take no more input. They are then blocked. */
  isFull?(): boolean;
  /** Whether the head of a stage can take no more, or no more of a batch that it has begun, until it has been stepped. */
  isPaused?(isMidBatch?: boolean): boolean;
  /** The input has ended for good: fire what is pending. */
  drain?(): void;
  stateSizes?(): (StateSize & { readonly name: string })[];
  /** Does most of a snapshot's work ahead of it, in slices. */
  saveAhead?(effort: Effort): Generator<void>;
  /** Starts to move state out of memory if there is too much, and says whether to wait for that. */
  relieve?(): boolean;
  /** Records may come before a promise has settled. They are not part of the snapshot. */
  snapshot?(request: SnapshotRequest): OperatorSnapshot | Promise<OperatorSnapshot>;
  /** The last snapshot is durable. */
  commit?(): Promise<void>;
  close?(): Promise<void>;
}

export interface LateOutput {
  readonly uid: string;
  readonly records: number;
  readonly folder: string;
}

/** What all the subtasks of one worker share. */
export interface RunEnvironment {
  readonly jobName: string;
  readonly params: unknown;
  readonly worker: number;
  readonly attempt: number;
  readonly clock: Clock;
  readonly storage: Storage;
  /** Different for each run that starts with no state. */
  readonly runId: string;
  readonly rewindOutput: boolean;
  /** Where the job keeps its own files. */
  readonly workFolder: string;
  readonly lateOutput: Map<string, LateOutput>;
  readonly files: Resources<CachedFile>;
  readonly variables: Resources<unknown>;
  readonly log: LogOutput;
  /** Takes some rows for the next checkpoint. */
  keepChunk(table: Table, rows: Rows): Chunk;
  /** A disk and a budget for one more keyed subtask. Absent on the heap backend. */
  readonly newLevel?: () => Level;
  /** Says that some operator's `step` has work. */
  wake(): void;
  /** Tells the user something that is no error. */
  notice(message: string): void;
}

export interface OperatorEnvironment extends RunEnvironment {
  readonly uid: string;
  /** Names the operator in messages. */
  readonly label: string;
  readonly hasEventTime: boolean;
  readonly output: Output;
  /** For the built-in metrics. Functions have their own in `runtime`. */
  readonly metrics: MetricGroup;
  readonly runtime: RuntimeContext;
  readonly keyType?: Type;
  readonly maxParallelism: number;
  readonly keep: Keep;
  /** This subtask's share. */
  readonly restore: OperatorRestore | undefined;
}
