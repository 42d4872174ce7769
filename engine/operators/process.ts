// The one keyed primitive: a function with state and timers.
import { DreyError, show } from '../../core/errors.ts';
import { isPrimitiveKey } from '../../core/keys/key-codec.ts';
import type { DeclaredState } from '../../core/savepoint/migration.ts';
import { isKeyed, TIMERS } from '../../core/savepoint/model.ts';
import { compileAssert } from '../../core/schema/check.ts';
import { typeOf } from '../../core/schema/from-zod.ts';
import type { Type } from '../../core/schema/types.ts';
import type { StateDescriptors } from '../../core/state/descriptors.ts';
import { MAX_TIME } from '../../core/time.ts';
import type { Collector, StatefulFunction, TimerService } from '../api/functions.ts';
import { BATCH_SIZE, type RecordBatch } from '../runtime/batch.ts';
import { checkFunction, failureIn, guarded, isPromise, notAwaited } from '../runtime/failure.ts';
import { checkName, type Edge, invalidJob, type NodeSpec, noEventTime } from '../runtime/graph.ts';
import type { Input, Operator, OperatorEnvironment, OperatorSnapshot } from '../runtime/operator.ts';
import { KeyedBackend } from '../state/keyed-backend.ts';
import { NO_SLOT, Scope } from '../state/scope.ts';
import type { TimerSet } from '../state/timer-set.ts';
import type { TimeDomain } from '../state/timer-store.ts';

/** How often, and how hard, expired state is looked for when no records come. */
const SWEEP_EVERY_MS = 100;
const SWEEP_EFFORT = 4096;

interface AnyProcessFunction extends StatefulFunction<unknown, StateDescriptors> {
  processElement(value: never, ctx: never, out: never): unknown;
  onTimer?(timestamp: number, ctx: never, out: never): unknown;
}

export function processNode(
  uid: string,
  inputs: readonly Edge[],
  keyType: Type | undefined,
  fn: AnyProcessFunction,
): NodeSpec {
  checkName(uid, 'a uid', "process('uid', { processElement(value, ctx, out) { ... } })");
  checkFunction(fn?.processElement, `processElement of "${uid}"`);
  if (fn.onTimer) checkFunction(fn.onTimer, `onTimer of "${uid}"`);
  const states = Object.entries(fn.state ?? {}).map(([name, descriptor]): DeclaredState => {
    if (!descriptor?.valueType)
      throw invalidJob(
        `State "${name}" of "${uid}" is not declared as a state.`,
        'Write valueState(schema), listState(schema) or mapState(key, value).',
      );
    return { ...descriptor, name };
  });
  const keyedUse = fn.onTimer ? 'onTimer' : states.filter(isKeyed).map(({ name }) => `state "${name}"`)[0];
  if (keyedUse && !keyType)
    throw invalidJob(
      `In process "${uid}", ${keyedUse} needs a key, but the stream has none.`,
      'Call keyBy(...) right before it.',
    );
  if (keyType) states.push({ ...TIMERS, migrators: {} });
  const hasEventTime = inputs.every(({ from }) => from.hasEventTime);
  const assertEmits = fn.emits && compileAssert(typeOf(fn.emits), 'an emitted record');
  return {
    role: 'process',
    uid,
    inputs,
    keyType,
    states,
    create: (environment) => new ProcessOperator(fn, { states, hasEventTime, assertEmits }, environment),
  };
}

interface Setup {
  readonly states: readonly DeclaredState[];
  readonly hasEventTime: boolean;
  readonly assertEmits: ((value: unknown) => void) | undefined;
}

class ProcessOperator implements Operator {
  readonly inputs: readonly Input[];
  readonly scope: Scope;
  readonly backend: KeyedBackend | undefined;
  /** Infinity once the drain has begun. */
  time: number;
  /** Of the timer that is firing. */
  timeDomain: TimeDomain | undefined;
  /** The record's place in the batch, or -1 where the key must be read from the backend. */
  keyIndex = -1;
  keyValues: readonly unknown[] = [];

  private lastRealWatermark: number;
  private readonly slots = new Int32Array(BATCH_SIZE);
  private readonly context: Context;
  private readonly out: Collector<unknown>;
  private nextSweepAt = 0;
  private isOpen = false;

  constructor(
    readonly fn: AnyProcessFunction,
    readonly setup: Setup,
    readonly environment: OperatorEnvironment,
  ) {
    const { keyType, maxParallelism, clock, restore, output } = environment;
    const scope = (this.scope = new Scope(clock));
    this.time = this.lastRealWatermark = scope.eventClock = restore?.watermark ?? -Infinity;
    this.backend = keyType && new KeyedBackend(keyType, setup.states, maxParallelism, scope);
    this.context = new Context(this);
    const { emit } = output;
    const { assertEmits } = setup;
    this.out = {
      collect: (value) => {
        assertEmits?.(value);
        emit(value, scope.timestamp);
      },
    };
    this.inputs = [(record, timestamp, index) => this.processElement(record, timestamp, index)];
  }

  async open(): Promise<void> {
    const { restore, label, runtime } = this.environment;
    if (restore) this.backend?.restore(restore.states);
    this.isOpen = true;
    await guarded(label, () => this.fn.open?.(runtime));
  }

  prepare({ keys, keyValues, length }: RecordBatch): void {
    if (!this.backend) return;
    if (this.backend.hasTtl) this.sweep(length);
    this.backend.lookUp(keys, this.slots);
    this.keyValues = keyValues;
  }

  watermark(time: number): void {
    if (time <= this.time) return;
    this.time = this.lastRealWatermark = time;
    this.fire('event', time);
    this.scope.eventClock = time;
    this.environment.output.watermark(time);
  }

  step(): boolean {
    if (!this.backend || this.nextStepAt() === Infinity) return false;
    const now = this.environment.clock.now();
    if (this.backend.hasTtl && now >= this.nextSweepAt) {
      this.nextSweepAt = now + SWEEP_EVERY_MS;
      this.sweep(SWEEP_EFFORT);
    }
    return this.time !== Infinity && this.fire('processing', now - 1);
  }

  nextStepAt(): number {
    if (!this.backend || this.time === Infinity) return Infinity;
    return Math.min(
      this.backend.timers.processing.nextTime(-Infinity) + 1,
      this.backend.hasTtl ? this.nextSweepAt : Infinity,
    );
  }

  drain(): void {
    this.time = Infinity;
    if (this.backend) this.fire('event', this.backend.timers.event.latest());
  }

  snapshot(): OperatorSnapshot {
    const states = this.atCleanUpTime(() => this.backend?.snapshot() ?? []);
    return { watermark: this.lastRealWatermark, states };
  }

  async close(): Promise<void> {
    if (this.isOpen) await guarded(this.environment.label, () => this.fn.close?.());
  }

  private processElement(record: unknown, timestamp: number, index: number | undefined): void {
    this.scope.enter(this.backend === undefined ? NO_SLOT : this.slots[index!]!, timestamp);
    this.keyIndex = index ?? -1;
    try {
      const result = this.fn.processElement(record as never, this.context as never, this.out as never);
      if (result !== undefined && isPromise(result)) throw notAwaited('processElement', result);
    } catch (error) {
      throw this.failure(error);
    }
    this.scope.slot = NO_SLOT;
  }

  /** Fires, in order, the timers at or before `limit`, those that are set meanwhile too. */
  private fire(domain: TimeDomain, limit: number): boolean {
    const timers = this.backend?.timers[domain];
    if (timers === undefined || timers.size === 0) return false;
    const { scope } = this;
    let fired = false;
    this.timeDomain = domain;
    this.keyIndex = -1;
    for (let slot: number; (slot = timers.takeDue(limit)) !== NO_SLOT; fired = true) {
      const time = timers.dueTime;
      scope.enter(slot, domain === 'event' ? time : Number.NaN);
      if (domain === 'event') scope.eventClock = Math.min(time, this.lastRealWatermark);
      try {
        const result = this.fn.onTimer?.(time, this.context as never, this.out as never);
        if (result !== undefined && isPromise(result)) throw notAwaited('onTimer', result);
      } catch (error) {
        throw this.failure(error);
      }
    }
    this.timeDomain = undefined;
    scope.slot = NO_SLOT;
    scope.eventClock = this.lastRealWatermark;
    return fired;
  }

  private sweep(effort: number): void {
    this.atCleanUpTime(() => this.backend!.sweep(effort));
  }

  /** Clean-up follows the timers: it must not remove what an overdue timer will still see. */
  private atCleanUpTime<T>(cleanUp: () => T): T {
    const { scope, lastRealWatermark } = this;
    scope.eventClock = Math.min(lastRealWatermark, this.backend?.timers.event.nextTime(lastRealWatermark) ?? Infinity);
    const result = cleanUp();
    scope.eventClock = lastRealWatermark;
    return result;
  }

  private failure(error: unknown): DreyError {
    return failureIn(this.environment.label, error, this.backend && this.context.key);
  }
}

/** What the function sees as `ctx`. There is one for the operator; it always shows the current record or timer. */
class Context {
  readonly state: Readonly<Record<string, unknown>>;
  readonly timers: TimerService;
  readonly #operator: ProcessOperator;
  readonly #keepsKeys: boolean;

  constructor(operator: ProcessOperator) {
    const { backend, environment } = operator;
    this.#operator = operator;
    this.#keepsKeys = environment.keyType !== undefined && isPrimitiveKey(environment.keyType);
    this.state = Object.fromEntries(
      backend?.stores.filter((store) => store !== backend.timers).map((store) => [store.info.name, store]) ?? [],
    );
    this.timers = new Timers(operator);
  }

  get key(): unknown {
    const { keyIndex, keyValues, backend, scope } = this.#operator;
    const slot = scope.currentSlot();
    return this.#keepsKeys && keyIndex >= 0 ? keyValues[keyIndex] : backend!.keyAt(slot);
  }

  get timestamp(): number {
    const { scope, timeDomain, backend } = this.#operator;
    if (!Number.isNaN(scope.timestamp)) return scope.timestamp;
    if (timeDomain === 'processing') return backend!.timers.processing.dueTime;
    throw noEventTime('ctx.timestamp');
  }

  get timeDomain(): TimeDomain | undefined {
    return this.#operator.timeDomain;
  }
}

class Timers implements TimerService {
  constructor(private readonly operator: ProcessOperator) {}

  registerEventTimeTimer(time: number): void {
    if (!this.operator.setup.hasEventTime) throw noEventTime('an event-time timer');
    this.register('event', time);
  }

  registerProcessingTimeTimer(time: number): void {
    this.register('processing', time);
  }

  deleteEventTimeTimer(time: number): void {
    const slot = this.operator.scope.currentSlot();
    this.operator.backend!.timers.event.delete(slot, timerTime(time));
  }

  deleteProcessingTimeTimer(time: number): void {
    const slot = this.operator.scope.currentSlot();
    this.operator.backend!.timers.processing.delete(slot, timerTime(time));
  }

  currentWatermark(): number {
    return this.operator.time;
  }

  currentProcessingTime(): number {
    return this.operator.environment.clock.now();
  }

  private register(domain: TimeDomain, time: number): void {
    const { scope, backend } = this.operator;
    const slot = scope.currentSlot();
    const timers: TimerSet = domain === 'event' ? backend!.timers.event : backend!.timers.processing;
    timers.add(slot, timerTime(time));
  }
}

/** Whole milliseconds, never early. The bounds let `currentWatermark() + 1` work before the first watermark. */
function timerTime(time: number): number {
  if (typeof time !== 'number' || Number.isNaN(time)) {
    throw new DreyError('BAD_VALUE', `a timer's time is ${show(time)}.`, {
      hint: 'Pass milliseconds since 1970, such as ctx.timestamp + 60_000.',
    });
  }
  return time > MAX_TIME ? MAX_TIME : time < -MAX_TIME ? -MAX_TIME : Math.ceil(time);
}
