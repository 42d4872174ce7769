// What a function sees as `ctx`. There is one for the operator; it always shows the current record or timer.
import { DreyError, show } from '../../core/errors.ts';
import type { RuntimeContext, TimerService } from '../api/functions.ts';
import { type AnyTag, checkTag } from '../api/output-tag.ts';
import { invalidJob, noEventTime } from '../runtime/graph.ts';
import type { State } from '../state/store.ts';
import type { TimeDomain } from '../state/timer-store.ts';
import type { Primitive } from './primitive.ts';

type Handles = Readonly<Record<string, unknown>>;

export class Context {
  readonly state: Handles;
  readonly broadcast: Handles;
  readonly timers: TimerService;
  readonly runtime: RuntimeContext;
  readonly #primitive: Primitive;

  constructor(primitive: Primitive, states: readonly State[], hasTimers: boolean) {
    const handles = (wanted: (state: State) => boolean) =>
      Object.fromEntries(states.filter(wanted).map(({ name }) => [name, primitive.state.store(name)]));
    this.#primitive = primitive;
    this.runtime = primitive.environment.runtime;
    this.state = handles(({ kind }) => kind !== 'broadcast');
    this.broadcast = handles(({ kind }) => kind === 'broadcast');
    this.timers = new Timers(primitive, hasTimers);
  }

  get key(): unknown {
    return this.#primitive.key;
  }

  get timestamp(): number {
    const { scope, rounds, state } = this.#primitive;
    if (!Number.isNaN(scope.timestamp)) return scope.timestamp;
    if (rounds.domain === 'processing') return state.keyed!.timers.processing.dueTime;
    throw noEventTime('ctx.timestamp');
  }

  get timeDomain(): TimeDomain | undefined {
    return this.#primitive.rounds.domain;
  }

  output(tag: AnyTag, value: unknown): void {
    checkTag(tag, 'The first argument of ctx.output()');
    tag.assertFits?.(value);
    this.#primitive.environment.output.side(tag.name)(value, this.#primitive.scope.timestamp);
  }

  forEachKey(visit: (key: unknown, state: Handles) => void): void {
    const primitive = this.#primitive;
    if (!primitive.scope.isBroadcastSide || !primitive.state.keyed) {
      throw invalidJob(
        'ctx.forEachKey() was called outside the broadcast side of a keyed function.',
        'Call it in processBroadcastElement, after keyBy(...).connect(...).',
      );
    }
    primitive.forEachKey(() => visit(primitive.key, this.state));
  }
}

class Timers implements TimerService {
  constructor(
    private readonly primitive: Primitive,
    private readonly areAllowed: boolean,
  ) {}

  registerEventTimeTimer(time: number): void {
    if (!this.primitive.environment.hasEventTime) throw noEventTime('an event-time timer');
    this.primitive.setTimer('event', this.checked(time));
  }

  registerProcessingTimeTimer(time: number): void {
    this.primitive.setTimer('processing', this.checked(time));
  }

  deleteEventTimeTimer(time: number): void {
    this.primitive.deleteTimer('event', this.checked(time));
  }

  deleteProcessingTimeTimer(time: number): void {
    this.primitive.deleteTimer('processing', this.checked(time));
  }

  currentWatermark(): number {
    return this.primitive.time;
  }

  currentProcessingTime(): number {
    return this.primitive.environment.clock.now();
  }

  /** Whole milliseconds, never early. */
  private checked(time: number): number {
    if (!this.areAllowed || this.primitive.scope.isBroadcastSide) {
      throw invalidJob(
        'a timer was used where there can be none.',
        'Timers belong to keyBy(...).process(...), in processElement and onTimer.',
      );
    }
    if (typeof time === 'number' && !Number.isNaN(time)) return Math.ceil(time);
    throw new DreyError('BAD_VALUE', `a timer's time is ${show(time)}.`, {
      hint: 'Pass milliseconds since 1970, such as ctx.timestamp + 60_000.',
    });
  }
}
