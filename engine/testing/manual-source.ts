import { MAX_TIME } from '../../core/time.ts';
import type { EventTime } from '../operators/event-time.ts';
import type { OperatorEnvironment, OperatorSnapshot } from '../runtime/operator.ts';
import type { SourceOperator } from '../runtime/sources.ts';

/** Stands in for a source, and emits what a test pushes. */
export class ManualSource implements SourceOperator {
  readonly inputs = [];
  readonly isAligned = false;
  recordsRead = 0;
  isIdle = false;
  private time = -Infinity;
  private isEnded = false;

  constructor(
    private readonly eventTime: EventTime | undefined,
    private readonly environment: OperatorEnvironment,
  ) {}

  /** Takes the timestamp and the watermark from the record, as the real source would. */
  push(record: unknown): void {
    const { eventTime } = this;
    const timestamp = eventTime?.timestampOf(record, MAX_TIME, {}, 0) ?? Number.NaN;
    this.pushAt(record, timestamp);
    if (eventTime) this.advance(timestamp - eventTime.lag);
  }

  pushAt(record: unknown, timestamp: number): void {
    this.isIdle = false;
    this.recordsRead++;
    this.environment.output.emit(record, timestamp);
  }

  advance(time: number): void {
    if (time > this.time) this.environment.output.watermark((this.time = time));
  }

  poll(): boolean {
    this.advance(this.environment.restore?.watermark ?? -Infinity);
    return false;
  }

  nextPollAt(): number {
    return Infinity;
  }

  isCaughtUp(): boolean {
    return true;
  }

  laggard(): { name: string; watermark: number } | undefined {
    return this.isIdle || this.isEnded ? undefined : { name: '0', watermark: this.time };
  }

  hasEnded(): boolean {
    return this.isEnded;
  }

  end(): void {
    this.isEnded = true;
  }

  snapshot(): OperatorSnapshot {
    return { watermark: this.time, states: [] };
  }
}
