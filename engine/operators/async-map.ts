import { show } from '../../core/errors.ts';
import { compileAssert } from '../../core/schema/check.ts';
import { compileCopy } from '../../core/schema/copy.ts';
import { typeOf } from '../../core/schema/from-zod.ts';
import type { Type } from '../../core/schema/types.ts';
import { describeState } from '../../core/state/descriptors.ts';
import type { AsyncFunction, AsyncOptions, RichAsyncFunction } from '../api/async.ts';
import type { AnyTag } from '../api/output-tag.ts';
import { guarded } from '../runtime/failure.ts';
import { checkName, checkOptions, type Edge, invalidJob, type NodeSpec, storedTypeOf } from '../runtime/graph.ts';
import type { Input, Operator, OperatorEnvironment, OperatorSnapshot } from '../runtime/operator.ts';
import { asDate, listSnapshot, OPTIONAL_DATE, savedRows } from '../state/operator-rows.ts';
import type { State } from '../state/store.ts';
import { type Call, type CallPolicy, Calls, callPolicy } from './async-calls.ts';
import { type ErrorHandler, errorDiversions, errorHandler } from './on-error.ts';

interface Saved {
  readonly record: unknown;
  readonly timestamp?: Date;
  readonly watermark?: Date;
}

interface Setup {
  readonly fn: RichAsyncFunction<unknown, unknown>;
  readonly policy: CallPolicy;
  readonly isOrdered: boolean;
  readonly capacity: number;
  readonly recordType: Type;
  readonly inFlight: State;
  readonly onError: AnyTag | undefined;
}

export function asyncNode<T>(
  uid: string,
  inputs: readonly Edge[],
  given: AsyncFunction<T, unknown> | RichAsyncFunction<T, unknown>,
  options: AsyncOptions<T>,
): NodeSpec {
  checkName(uid, 'a uid', "mapAsync('uid', async (value, { signal }) => ...)");
  checkOptions(`mapAsync "${uid}"`, options, ['ordered', 'capacity', 'timeout', 'retry', 'onError', 'schema']);
  const fn = (typeof given === 'function' ? { map: given } : given) as Setup['fn'];
  if (typeof fn?.map !== 'function') {
    throw invalidJob(
      `The function of mapAsync "${uid}" is ${show(given)}.`,
      'Pass a function, or an object with map(value, ctx).',
    );
  }
  const { ordered: isOrdered = true, capacity = 100, schema, onError = fn.onError } = options;
  if (!Number.isSafeInteger(capacity) || capacity < 1) {
    throw invalidJob(`The capacity of mapAsync "${uid}" is ${show(capacity)}.`, 'Pass a whole number, from 1.');
  }
  const recordType = schema ? typeOf(schema) : storedTypeOf(inputs);
  const fields = [
    { name: 'record', type: recordType },
    { name: 'timestamp', type: OPTIONAL_DATE },
    { name: 'watermark', type: OPTIONAL_DATE },
  ];
  const inFlight = { ...describeState('operator-list', { kind: 'object', fields }), name: 'in_flight' };
  const setup = { fn, policy: callPolicy(options), isOrdered, capacity, recordType, inFlight, onError };
  return {
    role: 'mapAsync',
    uid,
    inputs,
    states: [inFlight],
    diversions: errorDiversions(onError),
    create: (environment) => new AsyncMap(setup, environment),
  };
}

/** A record whose result has not been emitted. */
interface Entry extends Call {
  readonly timestamp: number;
  /** The input's watermark before the record. The output's goes no further until the result is out. */
  readonly watermark: number;
  isEmitted: boolean;
  next: Entry | undefined;
}

class AsyncMap implements Operator {
  readonly inputs: readonly Input[] = [(record, timestamp) => this.accept(record, timestamp)];
  private readonly calls: Calls<Entry>;
  private readonly handleError: ErrorHandler;
  private readonly assertFits: (record: unknown) => void;
  private readonly copy: (record: unknown) => unknown;
  // The entries form a list in order of arrival.
  private oldest: Entry | undefined;
  private firstUnstarted: Entry | undefined;
  private newest: Entry | undefined;
  /** Started, and not yet emitted. */
  private underWay = 0;
  private inputWatermark: number;
  private outputWatermark = -Infinity;
  private isOpen = false;

  constructor(
    private readonly setup: Setup,
    private readonly environment: OperatorEnvironment,
  ) {
    this.copy = compileCopy(setup.recordType);
    this.assertFits = compileAssert(setup.recordType, 'a record, which is saved while it is under way');
    this.calls = new Calls((record, context) => setup.fn.map(this.copy(record), context), setup.policy, environment);
    this.handleError = errorHandler(environment, setup.onError);
    this.inputWatermark = environment.restore?.watermark ?? -Infinity;
    environment.metrics.gauge('inFlight', () => this.underWay);
  }

  async open(): Promise<void> {
    const { restore, label, runtime } = this.environment;
    const { inFlight, fn } = this.setup;
    const saved = Array.from(savedRows<Saved>(inFlight, restore?.states.get(inFlight.name)), ({ value }) => value);
    // After a rescale they come from several subtasks, and no watermark may overtake any of them.
    let least = this.inputWatermark;
    const watermarks = saved
      .toReversed()
      .map(({ watermark }) => (least = Math.min(least, watermark?.getTime() ?? -Infinity)));
    for (const { record, timestamp } of saved)
      this.enqueue(record, timestamp?.getTime() ?? Number.NaN, watermarks.pop()!);
    this.isOpen = true;
    await guarded(label, () => fn.open?.(runtime));
  }

  watermark(time: number): void {
    this.inputWatermark = Math.max(this.inputWatermark, time);
  }

  step(): boolean {
    const settled = this.calls.takeSettled();
    if (!this.setup.isOrdered) for (const entry of settled) this.emit(entry);
    for (let entry: Entry | undefined; (entry = this.oldest)?.outcome; this.oldest = entry.next) {
      this.advance(entry.watermark);
      if (!entry.isEmitted) this.emit(entry);
    }
    if (!this.oldest) this.newest = undefined;
    this.advance(this.oldest?.watermark ?? this.inputWatermark);
    for (; this.firstUnstarted && this.underWay < this.setup.capacity; this.underWay++) {
      this.calls.start(this.firstUnstarted);
      this.firstUnstarted = this.firstUnstarted.next;
    }
    return settled.length > 0;
  }

  nextStepAt(): number {
    return this.calls.nextDueAt();
  }

  isBusy(): boolean {
    return this.oldest !== undefined;
  }

  isFull(): boolean {
    return this.firstUnstarted !== undefined || this.underWay >= this.setup.capacity;
  }

  snapshot(): OperatorSnapshot {
    const saved: Saved[] = [];
    for (let entry = this.oldest; entry; entry = entry.next) {
      if (!entry.isEmitted)
        saved.push({ record: entry.record, timestamp: asDate(entry.timestamp), watermark: asDate(entry.watermark) });
    }
    return {
      watermark: this.inputWatermark,
      states: [listSnapshot(this.setup.inFlight, this.environment.keep, this.environment.runtime.subtaskIndex, saved)],
    };
  }

  async close(): Promise<void> {
    this.calls.abortAll();
    if (this.isOpen) await guarded(this.environment.label, () => this.setup.fn.close?.());
  }

  private accept(record: unknown, timestamp: number): void {
    try {
      this.assertFits(record);
      this.enqueue(this.copy(record), timestamp, this.inputWatermark);
    } catch (error) {
      this.handleError(error, record, timestamp);
    }
  }

  private enqueue(record: unknown, timestamp: number, watermark: number): void {
    const entry = { record, timestamp, watermark, attempts: 0, outcome: undefined, isEmitted: false, next: undefined };
    if (this.newest) this.newest.next = entry;
    this.newest = entry;
    this.oldest ??= entry;
    this.firstUnstarted ??= entry;
  }

  private emit(entry: Entry): void {
    const outcome = entry.outcome!;
    entry.isEmitted = true;
    this.underWay--;
    if ('error' in outcome) this.handleError(outcome.error, entry.record, entry.timestamp);
    else this.environment.output.emit(outcome.value, entry.timestamp);
  }

  private advance(time: number): void {
    if (time > this.outputWatermark) this.environment.output.watermark((this.outputWatermark = time));
  }
}
