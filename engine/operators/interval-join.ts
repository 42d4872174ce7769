import type { z } from 'zod';
import { copyAny } from '../../core/schema/copy.ts';
import { typeOf } from '../../core/schema/from-zod.ts';
import { describeState } from '../../core/state/descriptors.ts';
import { toMillis } from '../../core/time.ts';
import type { Collector } from '../api/functions.ts';
import type { IntervalJoinOptions } from '../api/windows.ts';
import { refusePromise } from '../runtime/failure.ts';
import {
  checkName,
  checkOptions,
  type Edge,
  haveEventTime,
  invalidJob,
  keyTypeOf,
  type NodeSpec,
  noEventTime,
  storedTypeOf,
} from '../runtime/graph.ts';
import type { WindowStore } from '../state/window-store.ts';
import type { Context } from './context.ts';
import { type LateRecords, lateRecords, timestampOf, withLateOutput } from './late.ts';
import { type Logic, TIMER_STATE } from './primitive.ts';
import { type AnyFunction, type Calling, functionNode, methodOf, subjectOf } from './user-function.ts';

type Join = (left: unknown, right: unknown, ctx: Context, out: Collector<unknown>) => unknown;

const SIDES = ['left', 'right'] as const;

/** One input's records that may still find a partner, by timestamp. Partners lie from `from` to `to` after it. */
interface Side {
  readonly store: WindowStore;
  readonly from: number;
  readonly to: number;
}

export function intervalJoinNode<Left, Right>(
  uid: string,
  inputs: readonly Edge[],
  options: IntervalJoinOptions<Left, Right>,
  fn: AnyFunction & Partial<Record<(typeof SIDES)[number], z.ZodType>>,
): NodeSpec {
  checkName(uid, 'a uid', "process('uid', { processElement(left, right, ctx, out) { ... } })");
  const subject = subjectOf('join', uid);
  checkOptions('An interval join', options ?? {}, ['from', 'to', 'late']);
  const [from, to] = [
    toMillis(options?.from, "A join's from", -Infinity),
    toMillis(options?.to, "A join's to", -Infinity),
  ];
  if (from > to) throw invalidJob(`In ${subject}, from is after to.`, "Write, for example, { from: '-5m', to: '1h' }.");
  if (!haveEventTime(inputs)) throw noEventTime(`Join "${uid}"`);
  keyTypeOf(inputs);
  const join = methodOf<Join>(fn, 'processElement', subject);
  const buffers = SIDES.map((name, port) => {
    const type = fn[name] ? typeOf(fn[name]) : storedTypeOf(inputs.filter((edge) => edge.port === port));
    return { ...describeState('list', type), name, windowed: true };
  });
  const logic = (calling: Calling) => {
    const { state } = calling.primitive;
    const sides = [
      { store: state.store<WindowStore>('left'), from, to },
      { store: state.store<WindowStore>('right'), from: -to, to: -from },
    ];
    return new IntervalJoin(sides, join, calling, lateRecords(calling.primitive, options.late));
  };
  return withLateOutput(
    functionNode({ role: 'join', uid, inputs, fn, ownStates: [...buffers, TIMER_STATE], logic }),
    options.late,
  );
}

/** Each side has a timer for the expiry of its oldest records. */
class IntervalJoin implements Logic {
  readonly drainsAll = true;

  constructor(
    private readonly sides: readonly Side[],
    private readonly join: Join,
    private readonly calling: Calling,
    private readonly late: LateRecords,
  ) {}

  onRecord(record: unknown, port: number): void {
    const { primitive } = this.calling;
    const time = timestampOf(primitive);
    if (time <= primitive.time) {
      this.late({ [SIDES[port]!]: record });
      return;
    }
    const { store, from, to } = this.sides[port]!;
    const other = this.sides[1 - port]!.store;
    if (time + to > primitive.time) {
      store.add(time, time + 1, record);
      if (store.startAt(0) === time) primitive.setTimer('event', time + to);
    }
    for (let index = other.indexFrom(time + from); index < other.length && other.startAt(index) <= time + to; index++) {
      primitive.scope.timestamp = Math.max(time, other.startAt(index));
      for (const partner of other.read(index, index + 1) as unknown[]) {
        this.pair(port === 0 ? copyAny(record) : partner, port === 0 ? partner : copyAny(record), record);
      }
    }
  }

  onTimer(time: number): void {
    for (const { store, to } of this.sides) {
      store.removeFirst(store.indexFrom(time - to + 1));
      if (store.length > 0) this.calling.primitive.setTimer('event', store.startAt(0) + to);
    }
  }

  /** A pair that fails, if the job goes on, does not cost the record its other partners. */
  private pair(left: unknown, right: unknown, record: unknown): void {
    const { primitive, context, out } = this.calling;
    try {
      refusePromise(this.join(left, right, context, out), 'processElement');
    } catch (error) {
      primitive.fail(error, record);
    }
  }
}
