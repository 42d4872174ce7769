import type { Clock } from '../../core/time.ts';

export class Counter {
  count = 0;

  inc(by = 1): void {
    this.count += by;
  }

  dec(by = 1): void {
    this.count -= by;
  }
}

export interface HistogramReading {
  readonly count: number;
  /** These are NaN until there is a value. */
  readonly min: number;
  readonly max: number;
  readonly mean: number;
  /** The percentiles are of the last 1,024 values. */
  readonly p50: number;
  readonly p95: number;
  readonly p99: number;
}

const RECENT_VALUES = 1024;

export class Histogram {
  private readonly recent = new Float64Array(RECENT_VALUES);
  private count = 0;
  private sum = 0;
  private min = Number.NaN;
  private max = Number.NaN;

  update(value: number): void {
    this.recent[this.count++ % RECENT_VALUES] = value;
    this.sum += value;
    if (!(value >= this.min)) this.min = value;
    if (!(value <= this.max)) this.max = value;
  }

  read(): HistogramReading {
    const { count, min, max } = this;
    const sorted = this.recent.slice(0, count).sort();
    const percentile = (share: number) => sorted[Math.ceil(share * sorted.length) - 1] ?? Number.NaN;
    return {
      count,
      min,
      max,
      mean: this.sum / count,
      p50: percentile(0.5),
      p95: percentile(0.95),
      p99: percentile(0.99),
    };
  }
}

export interface MeterReading {
  readonly count: number;
  /** Events a second, over the last minute. */
  readonly rate: number;
}

const METER_SECONDS = 60;

export class Meter {
  private count = 0;
  private readonly startedAt: number;
  /** The events in each of the last seconds, by that second's number. */
  private readonly recent = new Map<number, Counter>();

  constructor(private readonly clock: Clock) {
    this.startedAt = clock.now();
  }

  markEvent(count = 1): void {
    const second = Math.floor(this.clock.now() / 1000);
    if (!this.recent.has(second)) {
      this.forgetBefore(second);
      this.recent.set(second, new Counter());
    }
    this.recent.get(second)!.inc(count);
    this.count += count;
  }

  read(): MeterReading {
    const now = this.clock.now();
    this.forgetBefore(Math.floor(now / 1000));
    const seconds = Math.min(Math.max((now - this.startedAt) / 1000, 1), METER_SECONDS);
    return { count: this.count, rate: [...this.recent.values()].reduce((sum, { count }) => sum + count, 0) / seconds };
  }

  private forgetBefore(second: number): void {
    for (const old of this.recent.keys()) if (old <= second - METER_SECONDS) this.recent.delete(old);
  }
}
