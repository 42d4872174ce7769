import type { z } from 'zod';
import { show } from '../../core/errors.ts';
import { STRING } from '../../core/schema/types.ts';
import { keyTypeOf, type StateDescriptors, type StateOptions } from '../../core/state/descriptors.ts';
import type { ReduceFunction } from '../../core/state/fold.ts';
import type { Migrator } from '../../core/state/migrator.ts';
import { asyncNode } from '../operators/async-map.ts';
import { DEFAULT_LATE_TAG } from '../operators/late.ts';
import { processNode } from '../operators/process.ts';
import { reduceNode } from '../operators/reduce.ts';
import { lateSinkNode, sinkNode } from '../operators/sink.ts';
import { checkNode, relayNode, transformNode } from '../operators/stateless.ts';
import { needsKey } from '../operators/user-function.ts';
import { checkFunction } from '../runtime/failure.ts';
import { checkName, checkOptions, type Edge, type Graph, invalidJob, type Node, type Route } from '../runtime/graph.ts';
import { checkPlacement, type Placement } from '../runtime/layout.ts';
import type { WindowAssigner } from '../windows/assigners.ts';
import type { AsyncFunction, AsyncOptions, RichAsyncFunction } from './async.ts';
import { BroadcastConnectedStream, ConnectedStreams, IntervalJoined } from './connected-streams.ts';
import type { Sink, TwoPhaseSink } from './connectors.ts';
import type * as F from './functions.ts';
import { checkTag, type ErrorHandling, type OutputTag } from './output-tag.ts';
import { type AddNode, WindowedStream } from './windowed-stream.ts';
import type { IntervalJoinOptions, StoredAs, WindowOptions } from './windows.ts';

export interface KeyOptions {
  /** How keys that were saved with another type become these. "drey migrate" applies it. */
  readonly migrateFrom?: Migrator;
}

const FORWARD: Route = { kind: 'forward' };

/** Says how the operator that was just added runs. */
export interface Placed {
  /** Its number of subtasks. The operators that follow it directly have the same. */
  setParallelism(parallelism: number): this;
  /** Its number of key groups, which is the most subtasks that its saved state can be split among. */
  setMaxParallelism(maxParallelism: number): this;
  /** Has its input copied into batches, instead of being called by the operator before it. */
  startNewChain(): this;
}

/** Some edges that have yet to be given a receiver. */
class Edges {
  constructor(
    protected readonly graph: Graph,
    protected readonly edges: readonly Edge[],
  ) {}

  protected edgesOf(other: Edges, port: number): Edge[] {
    if (other instanceof Edges && other.graph === this.graph) return other.edges.map((edge) => ({ ...edge, port }));
    throw invalidJob(
      `Expected a stream of this job, found ${show(other)}.`,
      'Pass what job.source(...) or an operator gave.',
    );
  }
}

/** A stream of which every subtask gets every record. It can only be given to `connect`. */
export class BroadcastStream<T> extends Edges {
  declare private readonly record: T;
}

/** What keyed and other streams have in common. `Key` is undefined where there is none. */
abstract class Stream<Key, T> extends Edges {
  map<Out>(fn: F.MapFunction<T, Out>, options?: ErrorHandling<T>): DataStream<Out>;
  map<Out>(fn: F.RichMapFunction<T, Out, F.NoState, Key>): DataStream<Out>;
  map<Out, States extends StateDescriptors = F.NoState>(
    uid: string,
    fn: F.RichMapFunction<T, Out, States, Key>,
  ): DataStream<Out>;
  map(...given: unknown[]): DataStream<unknown> {
    return this.add(transformNode('map', this.edges, given));
  }

  filter<Narrow extends T>(keep: (value: T) => value is Narrow, options?: ErrorHandling<T>): DataStream<Narrow>;
  filter(keep: F.FilterFunction<T>, options?: ErrorHandling<T>): DataStream<T>;
  filter(fn: F.RichFilterFunction<T, F.NoState, Key>): DataStream<T>;
  filter<States extends StateDescriptors = F.NoState>(
    uid: string,
    fn: F.RichFilterFunction<T, States, Key>,
  ): DataStream<T>;
  filter(...given: unknown[]): DataStream<T> {
    return this.add(transformNode('filter', this.edges, given));
  }

  flatMap<Out>(fn: F.FlatMapFunction<T, Out>, options?: ErrorHandling<T>): DataStream<Out>;
  flatMap<Out>(fn: F.RichFlatMapFunction<T, Out, F.NoState, Key>): DataStream<Out>;
  flatMap<Out, States extends StateDescriptors = F.NoState>(
    uid: string,
    fn: F.RichFlatMapFunction<T, Out, States, Key>,
  ): DataStream<Out>;
  flatMap(...given: unknown[]): DataStream<unknown> {
    return this.add(transformNode('flatMap', this.edges, given));
  }

  /** Maps records by calls that take time, many at once. Those under way at a savepoint are made again after it. */
  mapAsync<Out>(
    uid: string,
    fn: AsyncFunction<T, Out> | RichAsyncFunction<T, Out>,
    options: AsyncOptions<T> = {},
  ): DataStream<Out> {
    return this.add(asyncNode(uid, this.edges, fn, options));
  }

  /** Checks every record against a schema. Windows, joins and `mapAsync` store records by it. */
  returns<Out extends T>(schema: z.ZodType<Out>): DataStream<Out> {
    return this.add(checkNode(this.edges, schema));
  }

  /** Partitions the stream, so that the next operator keeps state and timers for each key. */
  keyBy(select: (value: T) => string): KeyedStream<string, T>;
  keyBy<NewKey, const Given extends Readonly<NewKey>>(
    select: (value: T) => Given,
    schema: z.ZodType<NewKey>,
    options?: KeyOptions,
  ): KeyedStream<NewKey, T>;
  keyBy(select: (value: T) => unknown, schema?: z.ZodType, options: KeyOptions = {}): unknown {
    checkFunction(select, 'The key selector');
    checkOptions('keyBy()', options, ['migrateFrom']);
    if (options.migrateFrom !== undefined)
      checkFunction(options.migrateFrom.migrate, "The migrator in keyBy's migrateFrom");
    return new KeyedStream(
      this.graph,
      this.routed({
        kind: 'keyed',
        select,
        keyType: schema ? keyTypeOf(schema) : STRING,
        keyMigrator: options.migrateFrom,
      }),
    );
  }

  /** Brings a second input to the next operator: a stream that is keyed as this one is, or a broadcast. */
  connect<Update>(other: BroadcastStream<Update>): BroadcastConnectedStream<Key, T, Update>;
  connect<Other>(other: Stream<Key, Other>): ConnectedStreams<Key, T, Other>;
  connect(other: Edges): unknown {
    const inputs = [...this.edges, ...this.edgesOf(other, 1)];
    return new (other instanceof BroadcastStream ? BroadcastConnectedStream : ConnectedStreams)(this.add, inputs);
  }

  sink(uid: string, sink: Sink<T> | TwoPhaseSink<T>): Placed {
    checkName(uid, 'a uid', "sink('uid', sink)");
    return DataStream.from(this.graph, this.graph.add(sinkNode(uid, this.edges, sink)));
  }

  protected readonly add: AddNode = (spec) => {
    const node = this.graph.add(spec);
    if (spec.diversions?.some(({ tag }) => tag === DEFAULT_LATE_TAG)) {
      this.graph.add(lateSinkNode(node.uid!, [{ from: node, tag: DEFAULT_LATE_TAG, route: FORWARD, port: 0 }]));
    }
    return DataStream.from(this.graph, node);
  };

  protected routed(route: Route): Edge[] {
    return this.edges.map((edge) => ({ ...edge, route }));
  }
}

export class DataStream<T> extends Stream<undefined, T> implements Placed {
  static from<T>(graph: Graph, node: Node): DataStream<T> {
    return new DataStream(graph, [{ from: node, route: FORWARD, port: 0 }]);
  }

  process<Out, States extends StateDescriptors = F.NoState>(
    uid: string,
    fn: F.ProcessFunction<T, Out, States>,
  ): DataStream<Out> {
    return this.add(processNode(uid, this.edges, fn, ['processElement']));
  }

  setParallelism(parallelism: number): this {
    return this.place({ parallelism });
  }

  setMaxParallelism(maxParallelism: number): this {
    return this.place({ maxParallelism });
  }

  startNewChain(): this {
    return this.place({ startsChain: true });
  }

  /** The records of this stream and the others, in no promised order between them. */
  union<Others extends unknown[]>(
    ...others: { [Index in keyof Others]: DataStream<Others[Index]> }
  ): DataStream<T | Others[number]> {
    return new DataStream(this.graph, [...this.edges, ...others.flatMap((other) => this.edgesOf(other, 0))]);
  }

  /** Deals the records out evenly to the subtasks of the next operator. */
  rebalance(): DataStream<T> {
    return new DataStream(this.graph, this.routed({ kind: 'rebalance' }));
  }

  /** Unless `wait` is false, the main input is not read until what this one holds at the start has been applied. */
  broadcast(options: { readonly wait?: boolean } = {}): BroadcastStream<T> {
    checkOptions('broadcast()', options, ['wait']);
    // All updates pass through one subtask, which settles their order for every receiver.
    const from = this.graph.add(relayNode(this.edges));
    from.placement.parallelism = 1;
    return new BroadcastStream(this.graph, [
      { from, route: { kind: 'broadcast', waits: options.wait ?? true }, port: 0 },
    ]);
  }

  /** What the operator that gave this stream emits under a tag. */
  sideOutput<Side>(tag: OutputTag<Side>): DataStream<Side> {
    checkTag(tag, 'The argument of sideOutput()');
    const mute = this.edges.find(
      ({ from }) => !from.emitsToAnyTag && !from.diversions?.some((each) => each.tag.name === tag.name),
    );
    if (mute) {
      throw invalidJob(
        `${mute.from.label} has no side output "${tag.name}".`,
        'Call sideOutput(tag) right after the operator that emits to it.',
      );
    }
    return new DataStream(
      this.graph,
      this.routed(FORWARD).map((edge) => ({ ...edge, tag })),
    );
  }

  /** Windows over the whole stream. They all have the key `''`, so one subtask does the work. */
  windowAll(assigner: WindowAssigner<T>, options?: WindowOptions<T>): WindowedStream<string, T> {
    return this.keyBy(() => '').window(assigner, options);
  }

  private place(placement: Placement): this {
    const [edge, other] = this.edges;
    if (other || edge!.tag || edge!.route !== FORWARD) {
      throw invalidJob(
        'A union, a side output or a rebalance has no subtasks of its own.',
        'Set it right after an operator.',
      );
    }
    Object.assign(edge!.from.placement, checkPlacement(edge!.from.label, placement));
    return this;
  }
}

export class KeyedStream<Key, T> extends Stream<Key, T> {
  process<Out, States extends StateDescriptors = F.NoState>(
    uid: string,
    fn: F.KeyedProcessFunction<Key, T, Out, States>,
  ): DataStream<Out> {
    return this.add(processNode(uid, this.edges, fn, ['processElement']));
  }

  /** Folds each record into one for its key, and emits that each time. */
  reduce(
    uid: string,
    reduce: ReduceFunction<T>,
    options: StoredAs<T> & StateOptions & ErrorHandling<T> = {},
  ): DataStream<T> {
    return this.add(reduceNode(uid, this.edges, reduce, options));
  }

  window(assigner: WindowAssigner<T>, options: WindowOptions<T> = {}): WindowedStream<Key, T> {
    return new WindowedStream(this.add, this.edges, assigner, options);
  }

  /** Pairs the records of two streams that have one key and are close in event time. */
  intervalJoin<Right>(
    right: KeyedStream<Key, Right>,
    options: IntervalJoinOptions<T, Right>,
  ): IntervalJoined<Key, T, Right> {
    return new IntervalJoined(this.add, [...this.edges, ...this.edgesOf(right, 1)], options);
  }
}

// The types rule these out. A job in JavaScript is told what is missing, rather than that they are no functions.
for (const name of ['window', 'reduce', 'intervalJoin']) {
  Object.defineProperty(DataStream.prototype, name, {
    value() {
      throw needsKey(`${name}()`);
    },
  });
}
