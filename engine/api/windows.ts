// The options and functions of windows and joins.
import type { z } from 'zod';
import type { StateDescriptors, VersionOptions } from '../../core/state/descriptors.ts';
import type { Aggregation } from '../../core/state/fold.ts';
import type { Duration } from '../../core/time.ts';
import type { ClockOption } from '../windows/assigners.ts';
import type { Firing } from '../windows/contents.ts';
import type { Collector, NoState, ProcessContext, StatefulFunction } from './functions.ts';
import type { OutputTag } from './output-tag.ts';

export type { Firing };

export interface LateOptions<T> {
  /** Where records go that come too late: a side output, or `'drop'`. The default is files that the run's summary names. */
  readonly late?: OutputTag<T> | 'drop';
}

export interface WindowOptions<T> extends LateOptions<T> {
  /** How long a complete window stays open. Each record that joins it then fires it again. */
  readonly allowedLateness?: Duration;
  /** How often a key that has had records gives results for its incomplete windows. The clock is processing time unless set. */
  readonly early?: Duration | ({ readonly every: Duration } & ClockOption);
}

/** `start` is included and `end` is not. In a count window they are numbers of records. */
export interface Window<Key> {
  readonly key: Key;
  readonly start: number;
  readonly end: number;
}

export interface WindowResult<Key, In, Content, Out>
  extends Omit<StatefulFunction<In, Out, NoState>, 'state'>,
    VersionOptions {
  /** What to emit for a window. The default is its accumulator. */
  result?(content: NoInfer<Content>, window: Window<Key>, firing: Firing): Out;
}

export interface AggregateFunction<Key, In, Accumulator, Out>
  extends Aggregation<In, Accumulator>,
    WindowResult<Key, In, Accumulator, Out> {
  /** Needed by sliding and session windows. `a` is the earlier, and may be changed and returned. */
  merge?(a: NoInfer<Accumulator>, b: NoInfer<Accumulator>): NoInfer<Accumulator>;
}

export interface StoredAs<T> {
  /** How records are stored. The default is the stream's schema, and without one JSON. */
  readonly schema?: z.ZodType<T>;
}

export interface WindowContext<Key, States = NoState> extends ProcessContext<States>, Window<Key> {
  readonly firing: Firing;
}

export interface ProcessWindowFunction<Key, In, Out, States extends StateDescriptors = NoState>
  extends StatefulFunction<In, Out, States>,
    StoredAs<In>,
    VersionOptions {
  /** `ctx.state` belongs to the key, and outlives the window. */
  process(records: In[], ctx: WindowContext<Key, States>, out: Collector<Out>): void;
}

/** A right record joins a left one if its timestamp lies from `from` to `to` after the left's. Both ends are included. */
export interface IntervalJoinOptions<Left, Right> extends LateOptions<{ left: Left } | { right: Right }> {
  readonly from: Duration;
  readonly to: Duration;
}

export interface ProcessJoinFunction<Key, Left, Right, Out, States extends StateDescriptors = NoState>
  extends StatefulFunction<Left | Right, Out, States> {
  /** How each side's records are stored. The default is its stream's schema, and without one JSON. */
  readonly left?: z.ZodType<Left>;
  readonly right?: z.ZodType<Right>;
  /** `ctx.timestamp` is the later of the two. */
  processElement(
    left: Left,
    right: Right,
    ctx: ProcessContext<States> & { readonly key: Key },
    out: Collector<Out>,
  ): void;
}
