import { typeOf } from '../../core/schema/from-zod.ts';
import type { Type } from '../../core/schema/types.ts';
import {
  describeState,
  type StateDescriptor,
  type StateDescriptors,
  type VersionOptions,
} from '../../core/state/descriptors.ts';
import { aggregating, type Fold, type ReduceFunction, reducing } from '../../core/state/fold.ts';
import type { Callback } from '../operators/process.ts';
import { type AnyFunction, methodOf, subjectOf } from '../operators/user-function.ts';
import { refusePromise } from '../runtime/failure.ts';
import { checkName, type Edge, type NodeSpec, storedTypeOf } from '../runtime/graph.ts';
import type { WindowAssigner } from '../windows/assigners.ts';
import { type WindowSetup, windowNode } from '../windows/window-node.ts';
import type { NoState } from './functions.ts';
import type { DataStream } from './streams.ts';
import type { AggregateFunction, ProcessWindowFunction, StoredAs, WindowOptions, WindowResult } from './windows.ts';

/** Adds an operator to the job, and gives its output. */
export type AddNode = <Out>(spec: NodeSpec) => DataStream<Out>;

/** A keyed stream, cut into windows. */
export class WindowedStream<Key, T> {
  constructor(
    private readonly add: AddNode,
    private readonly inputs: readonly Edge[],
    private readonly assigner: WindowAssigner<T>,
    private readonly options: WindowOptions<T>,
  ) {}

  /** Keeps one accumulator for each window. */
  aggregate<Accumulator, Out = Accumulator>(
    uid: string,
    fn: AggregateFunction<Key, T, Accumulator, Out>,
  ): DataStream<Out> {
    checkName(uid, 'a uid', "aggregate('uid', { accumulator, create, add, merge, result })");
    const type = typeOf(fn?.accumulator);
    return this.folding(uid, 'aggregating', type, aggregating(fn, type), fn);
  }

  /** Keeps one record for each window. */
  reduce<Out = T>(
    uid: string,
    reduce: ReduceFunction<T>,
    options: StoredAs<T> & WindowResult<Key, T, T, Out> = {},
  ): DataStream<Out> {
    checkName(uid, 'a uid', "reduce('uid', (a, b) => ...)");
    return this.folding(uid, 'reducing', this.storedType(options), reducing(reduce), options);
  }

  /** Keeps every record, and gives the function all those of a window at once. */
  process<Out, States extends StateDescriptors = NoState>(
    uid: string,
    fn: ProcessWindowFunction<Key, T, Out, States>,
  ): DataStream<Out> {
    checkName(uid, 'a uid', "process('uid', { process(records, ctx, out) { ... } })");
    const process = methodOf<Callback>(fn, 'process', subjectOf('window', uid));
    return this.window(
      uid,
      describe('list', this.storedType(fn), fn),
      fn,
      ({ context, out }) =>
        (records, start, end, firing) => {
          refusePromise(process(records, Object.assign(context, { start, end, firing }), out), 'process');
        },
    );
  }

  private folding<Content, Out>(
    uid: string,
    kind: 'reducing' | 'aggregating',
    type: Type,
    fold: Fold,
    fn: WindowResult<Key, T, Content, Out>,
  ): DataStream<Out> {
    type Result = NonNullable<typeof fn.result>;
    const result = fn.result ? methodOf<Result>(fn, 'result', subjectOf('window', uid)) : undefined;
    return this.window(
      uid,
      { ...describe(kind, type, fn), fold },
      fn,
      ({ primitive, out }) =>
        (content, start, end, firing) => {
          const value = result
            ? result(content as Content, { key: primitive.key as Key, start, end }, firing)
            : content;
          refusePromise(value, 'result');
          out.collect(value);
        },
    );
  }

  private window<Out>(
    uid: string,
    contents: StateDescriptor,
    fn: AnyFunction,
    onResult: WindowSetup['onResult'],
  ): DataStream<Out> {
    const { inputs, assigner, options } = this;
    return this.add(windowNode({ uid, inputs, assigner, options, contents, fn, onResult }));
  }

  private storedType({ schema }: StoredAs<T>): Type {
    return schema ? typeOf(schema) : storedTypeOf(this.inputs);
  }
}

function describe(
  kind: StateDescriptor['kind'],
  type: Type,
  { version, migrateFrom }: VersionOptions,
): StateDescriptor {
  return describeState(kind, type, { version, migrateFrom });
}
