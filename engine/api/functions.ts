// The functions that a job gives to its operators. The names are Flink's.
import type { z } from 'zod';
import type { Handles, StateDescriptors } from '../../core/state/descriptors.ts';
import type { TimeDomain } from '../state/timer-store.ts';

export interface RuntimeContext {
  readonly jobName: string;
  /** The operator's uid. */
  readonly taskName: string;
  readonly subtaskIndex: number;
  readonly parallelism: number;
  /** Counted from 0. */
  readonly attempt: number;
  readonly params: unknown;
}

export interface RichFunction {
  /** Called before the first record. A promise is awaited. */
  open?(runtime: RuntimeContext): unknown;
  /** Called at the end, also after a failure. A promise is awaited. */
  close?(): unknown;
}

export type MapFunction<In, Out> = (value: In) => Out;
export type FilterFunction<T> = (value: T) => unknown;
/** Returns the results, or gives them to `out`. */
// biome-ignore lint/suspicious/noConfusingVoidType: a function that uses `out` returns nothing
export type FlatMapFunction<In, Out> = (value: In, out: Collector<Out>) => Iterable<Out> | void;

export interface Collector<T> {
  collect(value: T): void;
}

/** A key has at most one timer for each time and domain. Times are milliseconds since 1970. */
export interface TimerService {
  registerEventTimeTimer(time: number): void;
  registerProcessingTimeTimer(time: number): void;
  deleteEventTimeTimer(time: number): void;
  deleteProcessingTimeTimer(time: number): void;
  /** -Infinity before the first watermark, and Infinity during a drain. */
  currentWatermark(): number;
  currentProcessingTime(): number;
}

export interface ProcessContext<States = object> {
  /** Of the record or timer. */
  readonly timestamp: number;
  readonly state: Handles<States>;
  readonly timers: Pick<TimerService, 'currentWatermark' | 'currentProcessingTime'>;
}

export interface KeyedProcessContext<Key, States = object> extends ProcessContext<States> {
  readonly key: Key;
  readonly timers: TimerService;
}

export interface OnTimerContext<Key, States = object> extends KeyedProcessContext<Key, States> {
  readonly timeDomain: TimeDomain;
}

export interface StatefulFunction<Out, States> extends RichFunction {
  readonly state?: States;
  /** Types the output, and checks each record against it. */
  readonly emits?: z.ZodType<Out>;
}

export interface ProcessFunction<In, Out, States extends StateDescriptors = StateDescriptors>
  extends StatefulFunction<Out, States> {
  processElement(value: In, ctx: ProcessContext<States>, out: Collector<Out>): void;
}

export interface KeyedProcessFunction<Key, In, Out, States extends StateDescriptors = StateDescriptors>
  extends StatefulFunction<Out, States> {
  processElement(value: In, ctx: KeyedProcessContext<Key, States>, out: Collector<Out>): void;
  onTimer?(timestamp: number, ctx: OnTimerContext<Key, States>, out: Collector<Out>): void;
}
