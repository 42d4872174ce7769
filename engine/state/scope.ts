import { DreyError } from '../../core/errors.ts';
import { isExpired, type Ttl } from '../../core/state/ttl.ts';
import { type Clock, MAX_TIME } from '../../core/time.ts';

export const NO_SLOT = -1;

/** Which key and which time a function is being called for. An operator moves it, and its state reads it. */
export class Scope {
  slot = NO_SLOT;
  /** Of the record or event timer; NaN where there is none. */
  timestamp = Number.NaN;
  /** What event-time TTLs expire by: the watermark, or inside an event timer that timer's timestamp. */
  eventClock = -Infinity;
  /** Whether broadcast state may be written. */
  isBroadcastSide = false;
  private clockReading = Number.NaN;

  constructor(readonly clock: Clock) {}

  enter(slot: number, timestamp: number): void {
    this.slot = slot;
    this.timestamp = timestamp;
    this.clockReading = Number.NaN;
  }

  /** The clock is read at most once for each record, and only if a TTL asks. */
  processingTime(): number {
    if (Number.isNaN(this.clockReading)) this.clockReading = this.clock.now();
    return this.clockReading;
  }

  currentSlot(): number {
    if (this.slot !== NO_SLOT) return this.slot;
    throw noKey();
  }
}

function noKey(): DreyError {
  return new DreyError('INVALID_JOB', 'Keyed state or a timer was used where there is no current key.', {
    hint: 'Use them for a keyed record or a timer: not in open() or after an await, and on a broadcast side only in forEachKey().',
  });
}

/** A TTL, applied at the time of a scope. */
export class Expiry {
  constructor(
    readonly ttl: Ttl,
    private readonly scope: Scope,
  ) {}

  hasPassed(stamp: number): boolean {
    return isExpired(stamp, this.ttl, this.ttl.clock === 'event' ? this.scope.eventClock : this.scope.processingTime());
  }

  /** The stamp for an entry that is touched now. It never moves back. */
  stamp(previous = -MAX_TIME): number {
    const { scope } = this;
    if (this.ttl.clock === 'processing') return Math.max(previous, scope.processingTime());
    return Math.max(previous, Number.isNaN(scope.timestamp) ? scope.eventClock : scope.timestamp);
  }
}
