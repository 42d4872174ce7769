// The one keyed primitive: state and timers around some logic. Functions, windows and joins are all such logic.
import { isPrimitiveKey } from '../../core/keys/key-codec.ts';
import { TIMERS } from '../../core/savepoint/model.ts';
import { MAX_TIME } from '../../core/time.ts';
import type { AnyTag } from '../api/output-tag.ts';
import { reportWatermark } from '../metrics/watermark.ts';
import { BATCH_SIZE, type RecordBatch } from '../runtime/batch.ts';
import { failureIn, guarded } from '../runtime/failure.ts';
import type { Input, Operator, OperatorEnvironment, OperatorSnapshot } from '../runtime/operator.ts';
import { NO_SLOT, Scope } from '../state/scope.ts';
import type { State } from '../state/store.ts';
import { SubtaskState } from '../state/subtask-state.ts';
import type { TimeDomain } from '../state/timer-store.ts';
import { type ErrorHandler, errorHandler } from './on-error.ts';

/** Beside one entry for each record, so many are looked at for expiry as time passes, and at most so many at once. */
const SWEEP_PER_MS = 40;
const LONGEST_SWEEP = 50_000;

/** The state that an operator with timers declares. */
export const TIMER_STATE: State = { ...TIMERS, migrators: {} };

export interface Logic {
  /** Called with the scope on the record's key, if its port is keyed, and on its timestamp. */
  onRecord(record: unknown, port: number): void;
  onTimer?(time: number, domain: TimeDomain): void;
  /** Takes the place of the usual drain, which fires the event timers that are pending. */
  drain?(): void;
}

/** Logic, and the life cycle of the function that it calls. */
export interface Attachment {
  readonly logic: Logic;
  open(): unknown;
  close(): unknown;
}

export interface PrimitiveSetup {
  readonly states: readonly State[];
  readonly onError?: AnyTag;
  /** The port, if any, whose records have no key and may write broadcast state. */
  readonly broadcastPort?: number;
  attach(primitive: Primitive): Attachment;
}

export class Primitive implements Operator {
  readonly inputs: readonly Input[];
  readonly scope: Scope;
  readonly state: SubtaskState;
  /** The watermark; Infinity once the drain has begun. */
  time: number;
  lastRealWatermark: number;
  /** Of the timer that is firing. */
  timeDomain: TimeDomain | undefined;

  private readonly attachment: Attachment;
  private readonly logic: Logic;
  private readonly handleError: ErrorHandler;
  private readonly slots = new Int32Array(BATCH_SIZE);
  private readonly isKeyed: boolean;
  /** Whether a key can be handed out as the selector gave it, with no copy. */
  private readonly keepsKeys: boolean;
  private keyValues: readonly unknown[] = [];
  /** The record's place in `keyValues`, or -1 where the key must be read from the backend. */
  private keyIndex = -1;
  private sweptAt = -Infinity;
  private sentWatermark = -Infinity;
  private isOpen = false;

  constructor(
    readonly environment: OperatorEnvironment,
    setup: PrimitiveSetup,
  ) {
    const { keyType, clock, restore, metrics } = environment;
    this.scope = new Scope(clock);
    this.time = this.lastRealWatermark = this.scope.eventClock = restore?.watermark ?? -Infinity;
    this.isKeyed = keyType !== undefined;
    this.keepsKeys = keyType !== undefined && isPrimitiveKey(keyType);
    this.state = new SubtaskState(setup.states, keyType, environment.maxParallelism, this.scope);
    this.state.report(metrics);
    reportWatermark(environment, () => this.lastRealWatermark);
    this.handleError = errorHandler(environment, setup.onError);
    this.attachment = setup.attach(this);
    this.logic = this.attachment.logic;
    this.inputs = [0, 1].map((port) => (port === setup.broadcastPort ? this.broadcastInput(port) : this.input(port)));
  }

  get key(): unknown {
    const slot = this.scope.currentSlot();
    return this.keepsKeys && this.keyIndex >= 0 ? this.keyValues[this.keyIndex] : this.state.keyed!.keyAt(slot);
  }

  setTimer(domain: TimeDomain, time: number): void {
    const slot = this.scope.currentSlot();
    this.state.keyed!.timers.of(domain).add(slot, bounded(time));
  }

  deleteTimer(domain: TimeDomain, time: number): void {
    const slot = this.scope.currentSlot();
    this.state.keyed!.timers.of(domain).delete(slot, bounded(time));
  }

  /** Visits every key that has state or a timer. Only for use where there is no current key. */
  forEachKey(visit: () => void): void {
    this.keyIndex = -1;
    this.state.keyed!.forEachKey(visit);
  }

  /** Fails the job, or sends the record to the error output. */
  fail(error: unknown, record?: unknown): void {
    this.handleError(error, record, this.scope.timestamp, this.keyIfAny());
  }

  /** Fires, in order, the timers at or before `limit`, those that are set meanwhile too. */
  fire(domain: TimeDomain, limit: number): boolean {
    const timers = this.state.keyed?.timers.of(domain);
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
        this.logic.onTimer?.(time, domain);
      } catch (error) {
        this.fail(error);
      }
    }
    this.timeDomain = undefined;
    scope.slot = NO_SLOT;
    scope.eventClock = this.lastRealWatermark;
    return fired;
  }

  async open(): Promise<void> {
    const { restore, label } = this.environment;
    if (restore) this.state.restore(restore.states);
    await guarded(label, () => {
      this.isOpen = true;
      return this.attachment.open();
    });
  }

  prepare({ keys, keyValues, length }: RecordBatch): void {
    if (this.state.hasTtl) this.sweep(length);
    this.state.keyed?.lookUp(keys, this.slots);
    this.keyValues = keyValues;
  }

  watermark(time: number): void {
    if (time > this.time) {
      this.time = this.lastRealWatermark = time;
      this.fire('event', time);
      this.scope.eventClock = time;
    }
    if (this.lastRealWatermark > this.sentWatermark) {
      this.environment.output.watermark((this.sentWatermark = this.lastRealWatermark));
    }
  }

  step(): boolean {
    if (!this.state.hasTtl && this.nextStepAt() === Infinity) return false;
    const now = this.environment.clock.now();
    const hasFired = this.fire('processing', now - 1);
    if (this.state.hasTtl && now !== this.sweptAt) {
      this.sweep(Math.min(Math.abs(now - this.sweptAt) * SWEEP_PER_MS, LONGEST_SWEEP));
      this.sweptAt = now;
    }
    return hasFired;
  }

  nextStepAt(): number {
    return (this.state.keyed?.timers.processing.nextTime(-Infinity) ?? Infinity) + 1;
  }

  drain(): void {
    this.time = Infinity;
    if (this.logic.drain) this.logic.drain();
    else this.fire('event', this.state.keyed?.timers.event.latest() ?? -Infinity);
  }

  snapshot(): OperatorSnapshot {
    const { label, runtime } = this.environment;
    try {
      const states = this.atCleanUpTime(() => this.state.snapshot(runtime.subtaskIndex));
      return { watermark: this.lastRealWatermark, states };
    } catch (error) {
      throw failureIn(label, error, this.keyIfAny());
    }
  }

  async close(): Promise<void> {
    this.scope.slot = NO_SLOT;
    if (this.isOpen) await guarded(this.environment.label, this.attachment.close);
  }

  private input(port: number): Input {
    const { scope, slots, logic, isKeyed } = this;
    return (record, timestamp, index) => {
      scope.enter(isKeyed ? slots[index!]! : NO_SLOT, timestamp);
      this.keyIndex = index ?? -1;
      try {
        logic.onRecord(record, port);
      } catch (error) {
        this.fail(error, record);
      }
      scope.slot = NO_SLOT;
    };
  }

  private broadcastInput(port: number): Input {
    const { scope, logic } = this;
    const updates = this.environment.metrics.counter('broadcastUpdates');
    return (record, timestamp) => {
      scope.enter(NO_SLOT, timestamp);
      scope.isBroadcastSide = true;
      updates.inc();
      try {
        logic.onRecord(record, port);
      } catch (error) {
        this.fail(error, record);
      }
      scope.isBroadcastSide = false;
      scope.slot = NO_SLOT;
    };
  }

  private keyIfAny(): unknown {
    return this.scope.slot === NO_SLOT ? undefined : this.key;
  }

  private sweep(effort: number): void {
    this.atCleanUpTime(() => this.state.sweep(effort));
  }

  /** Clean-up follows the timers: it must not remove what an overdue timer will still see. */
  private atCleanUpTime<T>(cleanUp: () => T): T {
    const { scope, lastRealWatermark } = this;
    const nextTimer = this.state.keyed?.timers.event.nextTime(lastRealWatermark) ?? Infinity;
    this.keyIndex = -1;
    scope.enter(NO_SLOT, Number.NaN);
    scope.eventClock = Math.min(lastRealWatermark, nextTimer);
    const result = cleanUp();
    scope.eventClock = lastRealWatermark;
    return result;
  }
}

/** The bounds let a timer be set for `currentWatermark() + 1` before the first watermark, and during a drain. */
function bounded(time: number): number {
  return Math.abs(time) <= MAX_TIME ? time : Math.sign(time) * MAX_TIME;
}
