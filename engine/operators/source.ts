import { quoteAll, show } from '../../core/errors.ts';
import type { DeclaredState } from '../../core/savepoint/migration.ts';
import { compileAssert } from '../../core/schema/check.ts';
import { copyAny } from '../../core/schema/copy.ts';
import { typeOf } from '../../core/schema/from-zod.ts';
import { DATE, STRING, type Type } from '../../core/schema/types.ts';
import { describeState } from '../../core/state/descriptors.ts';
import { MAX_TIME } from '../../core/time.ts';
import type { Source, SourceBatch, SourceOptions } from '../api/connectors.ts';
import type { SenderStatus } from '../runtime/batch.ts';
import { failureIn, guarded } from '../runtime/failure.ts';
import { invalidJob, type NodeSpec } from '../runtime/graph.ts';
import type { OperatorEnvironment, OperatorSnapshot } from '../runtime/operator.ts';
import type { SourceOperator } from '../runtime/stage.ts';
import { listDraft, savedRows } from '../state/operator-rows.ts';
import { EventTime } from './event-time.ts';
import { Split } from './split.ts';

interface SavedSplit {
  readonly split: string;
  readonly position: unknown;
  readonly watermark?: Date;
}

export function sourceNode<T>(uid: string, source: Source<T>, { watermarks }: SourceOptions<T>): NodeSpec {
  if (typeof source?.splits !== 'function')
    throw invalidJob(
      `Source "${uid}" is ${show(source)}.`,
      'Pass fileSource(...), generatorSource(...) or a Source of your own.',
    );
  const eventTime = watermarks && new EventTime(watermarks);
  const fields = [
    { name: 'split', type: STRING },
    { name: 'position', type: typeOf(source.position) },
    { name: 'watermark', type: { kind: 'maybe', inner: DATE, optional: true, nullable: false } satisfies Type },
  ];
  const positions = { ...describeState('operator-union', { kind: 'object', fields }), name: 'positions' };
  return {
    role: 'source',
    uid,
    inputs: [],
    states: [positions],
    hasEventTime: eventTime !== undefined,
    create: (environment) => new SourceReader(source, eventTime, positions, environment),
  };
}

/** Reads a source's splits in turn, and keeps the watermark at the least of theirs. */
class SourceReader implements SourceOperator {
  readonly inputs = [];
  recordsRead = 0;
  /** Every split that has a position or may get one, those that are gone from the source too. */
  private readonly all = new Map<string, Split>();
  private active: Split[] = [];
  /** Not yet opened; the next is last. */
  private readonly unopened: Split[] = [];
  private readonly closings: Promise<void>[] = [];
  private time = -Infinity;
  /** The greatest watermark that any split has reached. */
  private greatest = -Infinity;

  constructor(
    private readonly source: Source<unknown>,
    private readonly eventTime: EventTime | undefined,
    private readonly positions: DeclaredState,
    private readonly environment: OperatorEnvironment,
  ) {}

  open(): Promise<void> {
    const { restore, label, notice } = this.environment;
    for (const { value } of savedRows<SavedSplit>(this.positions, restore?.states.get(this.positions.name))) {
      this.addSplit(value.split, value.position, value.watermark?.getTime());
    }
    return guarded(label, async () => {
      const names = new Set(await this.source.splits());
      const gone = [...this.all.keys()].filter((name) => !names.has(name));
      if (gone.length > 0)
        notice(
          `${label} keeps the positions of ${gone.length} splits that it no longer has: ${quoteAll(gone.slice(0, 3))}${gone.length > 3 ? ', …' : ''}`,
        );
      for (const name of names) {
        const split = this.all.get(name) ?? this.addSplit(name);
        this.greatest = Math.max(this.greatest, split.watermark);
        if (!this.source.peek) this.active.push(split);
        else if (await this.holdAtFirstRecord(split)) this.unopened.push(split);
      }
      this.unopened.sort((a, b) => (a.watermark === b.watermark ? 0 : a.watermark - b.watermark)).reverse();
    });
  }

  poll(): boolean {
    try {
      const now = this.environment.clock.now();
      this.advance(
        Math.max(
          this.environment.restore?.watermark ?? -Infinity,
          Math.min(this.holdOfOthers(undefined, now), this.greatest),
        ),
      );
      for (const split of this.candidates()) {
        const batch = split.take(now);
        if (batch) this.emit(split, batch, now);
        else if (split.hasEnded) this.retire(split);
        else continue;
        this.advance(Math.min(this.holdOfOthers(undefined, now), this.greatest));
        return true;
      }
      return false;
    } catch (error) {
      throw failureIn(this.environment.label, error);
    }
  }

  nextPollAt(): number {
    const now = this.environment.clock.now();
    const idleAfter = this.eventTime?.idleAfter ?? Infinity;
    return this.active.reduce((next, split) => {
      const idleFrom = split.idleFrom(idleAfter);
      return Math.min(next, split.isWaiting ? Infinity : split.retryAt, idleFrom > now ? idleFrom : Infinity);
    }, Infinity);
  }

  status(): SenderStatus {
    if (this.active.length + this.unopened.length === 0) return 'ended';
    return this.holdOfOthers(undefined, this.environment.clock.now()) === Infinity ? 'idle' : 'active';
  }

  end(): void {
    this.unopened.length = 0;
    for (const split of this.active) this.retire(split);
  }

  snapshot(): OperatorSnapshot {
    const assertFits = compileAssert(this.positions.valueType, `the position in ${this.environment.label}`);
    const saved = [...this.all.values()]
      .filter(({ position }) => position !== undefined)
      .map(({ name, position, watermark }) => ({
        split: name,
        position,
        watermark: watermark >= -MAX_TIME ? new Date(watermark) : undefined,
      }));
    for (const split of saved) assertFits(split);
    return { watermark: this.time, states: [listDraft(this.positions, this.environment.runtime.subtaskIndex, saved)] };
  }

  async close(): Promise<void> {
    this.end();
    await guarded(this.environment.label, () => Promise.all(this.closings));
  }

  private addSplit(name: string, position?: unknown, watermark = -Infinity): Split {
    const split = new Split(name, position, watermark, this.source, this.environment);
    this.all.set(name, split);
    return split;
  }

  /** Says whether the split may have anything to read. */
  private async holdAtFirstRecord(split: Split): Promise<boolean> {
    const { eventTime } = this;
    const batch = await this.source.peek!(split.name, split.position);
    for (let index = 0; eventTime && batch && index < batch.records.length; index++) {
      const record = batch.records.at(index);
      if (record === undefined) continue;
      const timestamp = eventTime.timestampOf(record, eventTime.horizon(this.environment.clock.now()), batch, index);
      split.watermark = Math.max(split.watermark, timestamp - eventTime.lag);
      break;
    }
    return batch !== undefined;
  }

  /** The splits to try, in order. Input that is all there is read by time; other splits take turns. */
  private candidates(): readonly Split[] {
    if (!this.source.peek) {
      if (this.active.length > 1) this.active.push(this.active.shift()!);
      return this.active;
    }
    const earliest = this.active.reduce<Split | undefined>(
      (a, b) => (a && a.watermark <= b.watermark ? a : b),
      undefined,
    );
    const next = this.unopened.at(-1);
    if (!next || (earliest && earliest.watermark <= next.watermark)) return earliest ? [earliest] : [];
    this.active.push(this.unopened.pop()!);
    return [next];
  }

  private emit(split: Split, batch: SourceBatch<unknown, unknown>, now: number): void {
    const { eventTime } = this;
    const { records } = batch;
    const { emit } = this.environment.output;
    const hold = this.holdOfOthers(split, now);
    const horizon = eventTime?.horizon(now) ?? Infinity;
    let count = 0;
    for (let index = 0; index < records.length; index++) {
      const record = records.at(index);
      if (record === undefined) continue;
      count++;
      if (eventTime === undefined) {
        emit(record, Number.NaN);
        continue;
      }
      const timestamp = eventTime.timestampOf(record, horizon, batch, index);
      emit(record, timestamp);
      if (timestamp - eventTime.lag > split.watermark)
        this.advance(Math.min(hold, (split.watermark = timestamp - eventTime.lag)));
    }
    this.recordsRead += count;
    this.greatest = Math.max(this.greatest, split.watermark);
    split.position = copyAny(batch.position);
    if (count > 0) split.silentSince = Infinity;
  }

  /** The least watermark among the splits, other than `except`, that hold time back. */
  private holdOfOthers(except: Split | undefined, now: number): number {
    const idleAfter = this.eventTime?.idleAfter ?? Infinity;
    let hold = this.unopened.at(-1)?.watermark ?? Infinity;
    for (const split of this.active)
      if (split !== except && now < split.idleFrom(idleAfter)) hold = Math.min(hold, split.watermark);
    return hold;
  }

  private advance(time: number): void {
    if (time > this.time) this.environment.output.watermark((this.time = time));
  }

  private retire(split: Split): void {
    this.active = this.active.filter((other) => other !== split);
    const closing = split.close();
    closing.catch(() => {}); // it is awaited when the source closes
    this.closings.push(closing);
  }
}
