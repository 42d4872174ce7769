// The one keyed primitive: state and timers around some logic. Functions, windows and joins are all such logic.
import { isPrimitiveKey } from '../../core/keys/key-codec.ts';
import { TIMERS } from '../../core/savepoint/model.ts';
import { MAX_TIME } from '../../core/time.ts';
import type { AnyTag } from '../api/output-tag.ts';
import { type Batch, REMOTE_BATCH } from '../exchange/batch.ts';
import { reportWatermark } from '../metrics/watermark.ts';
import { failureIn, guarded } from '../runtime/failure.ts';
import type { Input, Operator, OperatorEnvironment, OperatorSnapshot } from '../runtime/operator.ts';
import { NO_SLOT, Scope } from '../state/scope.ts';
import type { State } from '../state/store.ts';
import { type Effort, SubtaskState } from '../state/subtask-state.ts';
import type { TimeDomain } from '../state/timer-store.ts';
import { type ErrorHandler, errorHandler } from './on-error.ts';
import { TimerRounds } from './timer-rounds.ts';

/** Beside one entry for each record, so many are looked at for expiry as time passes, and at most so many at once. */
const SWEEP_PER_MS = 40;
const LONGEST_SWEEP = 50_000;

/** The state that an operator with timers declares. */
export const TIMER_STATE: State = { ...TIMERS, migrators: {} };

export interface Logic {
  /** Called with the scope on the record's key, if its port is keyed, and on its timestamp. */
  onRecord(record: unknown, port: number): void;
  onTimer?(time: number, domain: TimeDomain): void;
  /** Whether a drain fires every timer, rather than the event timers that are pending. */
  readonly drainsAll?: boolean;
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
  readonly rounds: TimerRounds;

  private readonly attachment: Attachment;
  private readonly logic: Logic;
  private readonly handleError: ErrorHandler;
  private readonly slots = new Int32Array(REMOTE_BATCH);
  private readonly isKeyed: boolean;
  /** Whether a key can be handed out as the selector gave it, with no copy. */
  private readonly keepsKeys: boolean;
  private keyValues: readonly unknown[] | undefined = undefined;
  /** The record's place in `keyValues`, or -1 where the key must be read from the backend. */
  private keyIndex = -1;
  private sweptAt = -Infinity;
  private sentWatermark = -Infinity;
  private isOpen = false;

  constructor(
    readonly environment: OperatorEnvironment,
    setup: PrimitiveSetup,
  ) {
    const { keyType, clock, restore, metrics, runtime, maxParallelism, keep, newLevel } = environment;
    this.scope = new Scope(clock);
    this.time = this.lastRealWatermark = this.scope.eventClock = restore?.watermark ?? -Infinity;
    this.isKeyed = keyType !== undefined;
    this.keepsKeys = keyType !== undefined && isPrimitiveKey(keyType);
    this.state = new SubtaskState(setup.states, keyType, this.scope, runtime.subtaskIndex, {
      maxParallelism,
      keep,
      level: keyType && newLevel?.(),
    });
    this.rounds = new TimerRounds(this.state.keyed, this.scope, (time, domain) => this.onTimer(time, domain));
    this.state.report(metrics);
    reportWatermark(environment, () => this.lastRealWatermark);
    this.handleError = errorHandler(environment, setup.onError);
    this.attachment = setup.attach(this);
    this.logic = this.attachment.logic;
    this.inputs = [0, 1].map((port) => (port === setup.broadcastPort ? this.broadcastInput(port) : this.input(port)));
  }

  get key(): unknown {
    const slot = this.scope.currentSlot();
    return this.keyValues && this.keyIndex >= 0 ? this.keyValues[this.keyIndex] : this.state.keyed!.keyAt(slot);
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

  async open(): Promise<void> {
    const { restore, label } = this.environment;
    for (const _ of restore ? this.state.restore(restore.states) : []) {
      while (this.relieve()) await this.state.keyed!.cache!.settled();
    }
    this.isOpen = true;
    await guarded(label, () => this.attachment.open());
  }

  prepare({ keys, keyValues, length }: Batch): void {
    if (this.state.hasTtl) this.sweep(length);
    this.state.keyed?.lookUp(keys, this.slots);
    this.keyValues = this.keepsKeys ? keyValues : undefined;
  }

  watermark(time: number): void {
    if (time > this.time) {
      this.time = this.lastRealWatermark = this.scope.eventClock = time;
      this.rounds.advanceTo(time);
    }
    this.passWatermark();
  }

  step(isBlocked: boolean): boolean {
    if (isBlocked) return false;
    const { rounds } = this;
    if (!rounds.isUnderWay && (this.state.hasTtl || this.nextStepAt(false) < Infinity)) this.followClock();
    const hasRounds = rounds.isUnderWay;
    rounds.step();
    // Even with nothing to fire: all subtasks must pass a restored watermark on, if any does.
    this.passWatermark();
    return hasRounds;
  }

  nextStepAt(isBlocked: boolean): number {
    const { keyed } = this.state;
    return !keyed || isBlocked || keyed.cache?.isFull ? Infinity : keyed.nextTimer('processing', -Infinity) + 1;
  }

  isBusy(): boolean {
    return this.rounds.isUnderWay;
  }

  /** A full cache lets a batch finish: its keys are in memory already, and would only be evicted and loaded again. */
  isPaused(isMidBatch = false): boolean {
    return this.rounds.isUnderWay || (!isMidBatch && this.state.keyed?.cache?.isFull === true);
  }

  drain(): void {
    const { keyed } = this.state;
    this.time = Infinity;
    this.logic.drain?.();
    if (!keyed) return;
    if (this.logic.drainsAll) {
      this.rounds.queue({ domain: 'event', limit: Infinity }, { domain: 'processing', limit: Infinity });
      return;
    }
    // What they set beyond the latest is dropped, or draining again after a crash would fire it.
    const limit = this.cleaningUp(() => keyed.latestEventTimer());
    this.rounds.queue({ domain: 'event', limit }, { domain: 'event', limit: Infinity, isSilent: true });
  }

  stateSizes(): ReturnType<SubtaskState['sizes']> {
    return this.state.sizes();
  }

  *saveAhead(effort: Effort): Generator<void> {
    for (const slices = this.state.saveAhead(effort); !this.cleaningUp(() => slices.next().done); ) yield;
  }

  relieve(): boolean {
    const cache = this.state.keyed?.cache;
    if (cache) this.cleaningUp(() => cache.relieve());
    return cache?.isFull ?? false;
  }

  snapshot(): OperatorSnapshot {
    return { watermark: this.lastRealWatermark, states: this.cleaningUp(() => this.state.snapshot()) };
  }

  async close(): Promise<void> {
    this.scope.slot = NO_SLOT;
    await this.state.keyed?.cache?.close();
    if (this.isOpen) await guarded(this.environment.label, this.attachment.close);
  }

  private onTimer(time: number, domain: TimeDomain): void {
    this.keyIndex = -1;
    try {
      this.logic.onTimer?.(time, domain);
    } catch (error) {
      this.fail(error);
    }
  }

  private passWatermark(): void {
    if (this.rounds.isUnderWay || this.lastRealWatermark <= this.sentWatermark) return;
    this.environment.output.watermark((this.sentWatermark = this.lastRealWatermark));
  }

  private followClock(): void {
    const now = this.environment.clock.now();
    if (this.state.keyed && this.state.keyed.nextTimer('processing', now - 1) < now) {
      this.rounds.queue({ domain: 'processing', limit: now - 1 });
    } else if (this.state.hasTtl && now !== this.sweptAt) {
      this.sweep(Math.min(Math.abs(now - this.sweptAt) * SWEEP_PER_MS, LONGEST_SWEEP));
      this.sweptAt = now;
    }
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
    this.cleaningUp(() => this.state.sweep(effort));
  }

  /** Clean-up follows the timers: it must not remove what an overdue timer will still see. */
  private cleaningUp<T>(cleanUp: () => T): T {
    const { scope, lastRealWatermark } = this;
    this.keyIndex = -1;
    scope.enter(NO_SLOT, Number.NaN);
    scope.eventClock = Math.min(lastRealWatermark, this.state.keyed?.nextTimer('event', lastRealWatermark) ?? Infinity);
    try {
      return cleanUp();
    } catch (error) {
      throw failureIn(this.environment.label, error, this.keyIfAny());
    } finally {
      scope.eventClock = lastRealWatermark;
    }
  }
}

/** The bounds let a timer be set for `currentWatermark() + 1` before the first watermark, and during a drain. */
function bounded(time: number): number {
  return Math.abs(time) <= MAX_TIME ? time : Math.sign(time) * MAX_TIME;
}
