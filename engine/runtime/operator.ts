// What a stage asks of an operator, and what it gives it.
import type { StateDraft } from '../../core/savepoint/model.ts';
import type { OperatorRestore } from '../../core/savepoint/restore-plan.ts';
import type { Type } from '../../core/schema/types.ts';
import type { Clock } from '../../core/time.ts';
import type { Storage } from '../../formats/storage.ts';
import type { CachedFile, RuntimeContext } from '../api/runtime-context.ts';
import type { MetricGroup } from '../metrics/metric-group.ts';
import type { RecordBatch } from './batch.ts';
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

export interface OperatorSnapshot {
  readonly watermark?: number;
  readonly states: readonly StateDraft[];
}

/** The calls never overlap. An operator emits only from within one of them. */
export interface Operator {
  /** One for each port. */
  readonly inputs: readonly Input[];
  open?(): Promise<void>;
  prepare?(batch: RecordBatch): void;
  /** An operator that has this must pass the watermark on. */
  watermark?(time: number): void;
  /** Does some work that no record asked for, such as firing timers. Says whether there was any. */
  step?(): boolean;
  /** The processing time at which `step` will have work, unless `wake` is called first. */
  nextStepAt?(): number;
  /** Whether it waits for a promise, and so cannot finish yet. */
  isBusy?(): boolean;
  /** Whether the sources that feed it should pause. */
  isFull?(): boolean;
  /** The input has ended for good: fire what is pending. */
  drain?(): void;
  snapshot?(): OperatorSnapshot | Promise<OperatorSnapshot>;
  /** The last snapshot is durable, or none is wanted. */
  commit?(): Promise<void>;
  close?(): Promise<void>;
}

export interface LateOutput {
  readonly uid: string;
  readonly records: number;
  readonly folder: string;
}

/** What all the operators of one run share. */
export interface RunEnvironment {
  readonly jobName: string;
  readonly params: unknown;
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
  readonly keyType: Type | undefined;
  readonly maxParallelism: number;
  readonly restore: OperatorRestore | undefined;
}
