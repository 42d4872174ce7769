// Two streams on their way into one operator. In each class, the edges of the first have port 0.
import type { StateDescriptors } from '../../core/state/descriptors.ts';
import { intervalJoinNode } from '../operators/interval-join.ts';
import { processNode } from '../operators/process.ts';
import type { Edge } from '../runtime/graph.ts';
import type {
  BroadcastProcessFunction,
  CoProcessFunction,
  KeyedBroadcastProcessFunction,
  KeyedCoProcessFunction,
  NoState,
} from './functions.ts';
import type { DataStream } from './streams.ts';
import type { AddNode } from './windowed-stream.ts';
import type { IntervalJoinOptions, ProcessJoinFunction } from './windows.ts';

/** `Key` is undefined where the streams have none. Keyed state and timers are shared by the two inputs. */
export class ConnectedStreams<Key, In1, In2> {
  constructor(
    private readonly add: AddNode,
    private readonly inputs: readonly Edge[],
  ) {}

  process<Out, States extends StateDescriptors = NoState>(
    uid: string,
    fn: [Key] extends [undefined]
      ? CoProcessFunction<In1, In2, Out, States>
      : KeyedCoProcessFunction<Key, In1, In2, Out, States>,
  ): DataStream<Out> {
    return this.add(processNode(uid, this.inputs, fn, ['processElement1', 'processElement2']));
  }
}

export class BroadcastConnectedStream<Key, In, Update> {
  constructor(
    private readonly add: AddNode,
    private readonly inputs: readonly Edge[],
  ) {}

  process<Out, States extends StateDescriptors = NoState, Shared extends StateDescriptors = NoState>(
    uid: string,
    fn: [Key] extends [undefined]
      ? BroadcastProcessFunction<In, Update, Out, States, Shared>
      : KeyedBroadcastProcessFunction<Key, In, Update, Out, States, Shared>,
  ): DataStream<Out> {
    return this.add(processNode(uid, this.inputs, fn, ['processElement', 'processBroadcastElement']));
  }
}

export class IntervalJoined<Key, Left, Right> {
  constructor(
    private readonly add: AddNode,
    private readonly inputs: readonly Edge[],
    private readonly options: IntervalJoinOptions<Left, Right>,
  ) {}

  process<Out, States extends StateDescriptors = NoState>(
    uid: string,
    fn: ProcessJoinFunction<Key, Left, Right, Out, States>,
  ): DataStream<Out> {
    return this.add(intervalJoinNode(uid, this.inputs, this.options, fn));
  }
}
