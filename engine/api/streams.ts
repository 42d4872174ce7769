import type { z } from 'zod';
import { STRING, type Type } from '../../core/schema/types.ts';
import { keyTypeOf, type StateDescriptors } from '../../core/state/descriptors.ts';
import { processNode } from '../operators/process.ts';
import { sinkNode } from '../operators/sink.ts';
import { checkNode, statelessNode } from '../operators/stateless.ts';
import { checkFunction } from '../runtime/failure.ts';
import { checkName, type Edge, type Graph, type Node, type NodeSpec } from '../runtime/graph.ts';
import type { Sink, TwoPhaseSink } from './connectors.ts';
import type {
  FilterFunction,
  FlatMapFunction,
  KeyedProcessFunction,
  MapFunction,
  ProcessFunction,
} from './functions.ts';

type NoState = Record<never, never>;

/** What keyed and other streams have in common. */
abstract class Stream<T> {
  constructor(
    protected readonly graph: Graph,
    protected readonly edges: readonly Edge[],
  ) {}

  map<Out>(map: MapFunction<T, Out>): DataStream<Out> {
    return this.add(statelessNode('map', this.unkeyed(), map));
  }

  filter<Narrow extends T>(keep: (value: T) => value is Narrow): DataStream<Narrow>;
  filter(keep: FilterFunction<T>): DataStream<T>;
  filter(keep: FilterFunction<T>): DataStream<T> {
    return this.add(statelessNode('filter', this.unkeyed(), keep));
  }

  flatMap<Out>(expand: FlatMapFunction<T, Out>): DataStream<Out> {
    return this.add(statelessNode('flatMap', this.unkeyed(), expand));
  }

  /** Checks every record against a schema. */
  returns<Out extends T>(schema: z.ZodType<Out>): DataStream<Out> {
    return this.add(checkNode(this.unkeyed(), schema));
  }

  /** Partitions the stream, so that the next operator keeps state and timers for each key. */
  keyBy(select: (value: T) => string): KeyedStream<string, T>;
  keyBy<Key>(select: (value: T) => NoInfer<Key>, schema: z.ZodType<Key>): KeyedStream<Key, T>;
  keyBy(select: (value: T) => unknown, schema?: z.ZodType): KeyedStream<unknown, T> {
    checkFunction(select, 'The key selector');
    const edges = this.edges.map((edge): Edge => ({ ...edge, route: { kind: 'keyed', select } }));
    return new KeyedStream(this.graph, edges, schema ? keyTypeOf(schema) : STRING);
  }

  sink(uid: string, sink: Sink<T> | TwoPhaseSink<T>): void {
    checkName(uid, 'a uid', "sink('uid', sink)");
    this.graph.add(sinkNode(uid, this.unkeyed(), sink));
  }

  protected add<Out>(spec: NodeSpec): DataStream<Out> {
    return DataStream.from(this.graph, this.graph.add(spec));
  }

  /** An operator that has no use for keys needs no shuffle on one thread. */
  private unkeyed(): Edge[] {
    return this.edges.map((edge) => ({ ...edge, route: { kind: 'forward' } }));
  }
}

export class DataStream<T> extends Stream<T> {
  static from<T>(graph: Graph, node: Node): DataStream<T> {
    return new DataStream(graph, [{ from: node, route: { kind: 'forward' }, port: 0 }]);
  }

  process<Out, States extends StateDescriptors = NoState>(
    uid: string,
    fn: ProcessFunction<T, Out, States>,
  ): DataStream<Out> {
    return this.add(processNode(uid, this.edges, undefined, fn));
  }
}

export class KeyedStream<Key, T> extends Stream<T> {
  constructor(
    graph: Graph,
    edges: readonly Edge[],
    private readonly keyType: Type,
  ) {
    super(graph, edges);
  }

  process<Out, States extends StateDescriptors = NoState>(
    uid: string,
    fn: KeyedProcessFunction<Key, T, Out, States>,
  ): DataStream<Out> {
    return this.add(processNode(uid, this.edges, this.keyType, fn));
  }
}
