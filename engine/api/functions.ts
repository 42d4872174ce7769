// The functions that a job gives to its operators. The names are Flink's.
import type { z } from 'zod';
import type { Handles, StateDescriptor, StateDescriptors } from '../../core/state/descriptors.ts';
import type { BroadcastState, ReadonlyBroadcastState } from '../../core/state/handles.ts';
import type { TimeDomain } from '../state/timer-store.ts';
import type { ErrorHandling, OutputTag } from './output-tag.ts';
import type { RuntimeContext } from './runtime-context.ts';

export type { RuntimeContext, TimeDomain };
export type NoState = Record<never, never>;

export interface RichFunction {
  /** Called before the first record. A promise is awaited. */
  open?(runtime: RuntimeContext): unknown;
  /** Called at the end, also after a failure, in the reverse order of opening. A promise is awaited. */
  close?(): unknown;
}

export interface Collector<T> {
  collect(value: T): void;
}

export type MapFunction<In, Out> = (value: In) => Out;
export type FilterFunction<T> = (value: T) => unknown;
// biome-ignore lint/suspicious/noConfusingVoidType: a function that uses `out` returns nothing
type Results<Out> = Iterable<Out> | void;
/** Returns the results, or gives them to `out`. */
export type FlatMapFunction<In, Out> = (value: In, out: Collector<Out>) => Results<Out>;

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

export interface ProcessContext<States = NoState> {
  /** Of the record or timer. */
  readonly timestamp: number;
  readonly runtime: RuntimeContext;
  readonly state: Handles<States>;
  readonly timers: Pick<TimerService, 'currentWatermark' | 'currentProcessingTime'>;
  /** Emits a record to a side output. */
  output<T>(tag: OutputTag<T>, value: NoInfer<T>): void;
}

/** `Key` is undefined on a stream that has none. */
export type RichContext<Key, States = NoState> = ProcessContext<States> &
  ([Key] extends [undefined] ? unknown : { readonly key: Key });

export interface KeyedProcessContext<Key, States = NoState> extends ProcessContext<States> {
  readonly key: Key;
  readonly timers: TimerService;
}

export interface OnTimerContext<Key, States = NoState> extends KeyedProcessContext<Key, States> {
  readonly timeDomain: TimeDomain;
}

export interface StatefulFunction<In, Out, States> extends Pick<RichFunction, 'close'>, ErrorHandling<NoInfer<In>> {
  readonly state?: States;
  /** Types the output, and checks each record against it. */
  readonly emits?: z.ZodType<Out>;
  /** Called before the first record. Operator state has been restored; keyed state has no key yet. */
  open?(runtime: RuntimeContext, state: Handles<States>): unknown;
}

export interface RichMapFunction<In, Out, States extends StateDescriptors = NoState, Key = undefined>
  extends StatefulFunction<In, Out, States> {
  map(value: In, ctx: RichContext<Key, States>): Out;
}

export interface RichFilterFunction<T, States extends StateDescriptors = NoState, Key = undefined>
  extends Omit<StatefulFunction<T, T, States>, 'emits'> {
  filter(value: T, ctx: RichContext<Key, States>): unknown;
}

export interface RichFlatMapFunction<In, Out, States extends StateDescriptors = NoState, Key = undefined>
  extends StatefulFunction<In, Out, States> {
  flatMap(value: In, ctx: RichContext<Key, States>, out: Collector<Out>): Results<Out>;
}

export interface ProcessFunction<In, Out, States extends StateDescriptors = NoState>
  extends StatefulFunction<In, Out, States> {
  processElement(value: In, ctx: ProcessContext<States>, out: Collector<Out>): void;
}

export interface KeyedProcessFunction<Key, In, Out, States extends StateDescriptors = NoState>
  extends StatefulFunction<In, Out, States> {
  processElement(value: In, ctx: KeyedProcessContext<Key, States>, out: Collector<Out>): void;
  onTimer?(timestamp: number, ctx: OnTimerContext<Key, States>, out: Collector<Out>): void;
}

export interface CoProcessFunction<In1, In2, Out, States extends StateDescriptors = NoState>
  extends StatefulFunction<In1 | In2, Out, States> {
  processElement1(value: In1, ctx: ProcessContext<States>, out: Collector<Out>): void;
  processElement2(value: In2, ctx: ProcessContext<States>, out: Collector<Out>): void;
}

export interface KeyedCoProcessFunction<Key, In1, In2, Out, States extends StateDescriptors = NoState>
  extends StatefulFunction<In1 | In2, Out, States> {
  processElement1(value: In1, ctx: KeyedProcessContext<Key, States>, out: Collector<Out>): void;
  processElement2(value: In2, ctx: KeyedProcessContext<Key, States>, out: Collector<Out>): void;
  onTimer?(timestamp: number, ctx: OnTimerContext<Key, States>, out: Collector<Out>): void;
}

export interface ReadsBroadcast<Shared> {
  readonly broadcast: {
    readonly [Name in keyof Shared]: Shared[Name] extends StateDescriptor<BroadcastState<infer K, infer V>>
      ? ReadonlyBroadcastState<K, V>
      : never;
  };
}

export interface BroadcastContext<States = NoState, Shared = NoState> extends ProcessContext<States> {
  readonly broadcast: Handles<Shared>;
}

export interface KeyedBroadcastContext<Key, States = NoState, Shared = NoState>
  extends BroadcastContext<States, Shared> {
  /** Visits each key of this subtask that has state or a timer. Its state can be read and written. */
  forEachKey(visit: (key: Key, state: Handles<States>) => void): void;
}

export interface BroadcastProcessFunction<
  In,
  Update,
  Out,
  States extends StateDescriptors = NoState,
  Shared extends StateDescriptors = NoState,
> extends StatefulFunction<In | Update, Out, States> {
  readonly broadcast?: Shared;
  processElement(value: In, ctx: ProcessContext<States> & ReadsBroadcast<Shared>, out: Collector<Out>): void;
  /** Every subtask calls this with every update, in the same order. */
  processBroadcastElement(value: Update, ctx: BroadcastContext<States, Shared>, out: Collector<Out>): void;
}

export interface KeyedBroadcastProcessFunction<
  Key,
  In,
  Update,
  Out,
  States extends StateDescriptors = NoState,
  Shared extends StateDescriptors = NoState,
> extends StatefulFunction<In | Update, Out, States> {
  readonly broadcast?: Shared;
  processElement(value: In, ctx: KeyedProcessContext<Key, States> & ReadsBroadcast<Shared>, out: Collector<Out>): void;
  /** Every subtask calls this with every update, in the same order. */
  processBroadcastElement(value: Update, ctx: KeyedBroadcastContext<Key, States, Shared>, out: Collector<Out>): void;
  onTimer?(timestamp: number, ctx: OnTimerContext<Key, States> & ReadsBroadcast<Shared>, out: Collector<Out>): void;
}
