import { DreyError, show } from '../../core/errors.ts';
import { formatDuration, formatTime, MAX_TIME, toMillis } from '../../core/time.ts';
import type { SourceBatch, WatermarkOptions } from '../api/connectors.ts';
import { checkFunction } from '../runtime/failure.ts';
import { checkOptions } from '../runtime/graph.ts';

/** A source's watermark options, checked. */
export class EventTime {
  /** A watermark is this far behind the latest timestamp. */
  readonly lag: number;
  readonly idleAfter: number;
  readonly maxDrift: number;
  private readonly maxAhead: number;
  private readonly select: (record: unknown) => number | Date;

  constructor(options: WatermarkOptions<unknown>) {
    checkOptions('watermarks', options, ['timestamp', 'maxDelay', 'idleAfter', 'maxDrift', 'maxAhead']);
    const { timestamp, maxDelay = 0, idleAfter, maxDrift, maxAhead = '1d' } = options;
    checkFunction(timestamp, 'watermarks.timestamp');
    this.select = timestamp;
    this.lag = toMillis(maxDelay, 'watermarks.maxDelay') + 1;
    this.idleAfter = idleAfter === undefined ? Infinity : toMillis(idleAfter, 'watermarks.idleAfter', 1);
    this.maxDrift = maxDrift === undefined ? Infinity : toMillis(maxDrift, 'watermarks.maxDrift');
    this.maxAhead = maxAhead === Infinity ? Infinity : toMillis(maxAhead, 'watermarks.maxAhead');
  }

  /** The latest timestamp that is believable at `now`. */
  horizon(now: number): number {
    return Math.min(now + this.maxAhead, MAX_TIME);
  }

  /** In whole milliseconds. `batch` and `index` are for the error. */
  timestampOf(
    record: unknown,
    horizon: number,
    batch: Pick<SourceBatch<unknown, unknown>, 'where'>,
    index: number,
  ): number {
    const given = this.select(record);
    const time = given instanceof Date ? given.getTime() : given;
    if (typeof time === 'number' && time <= horizon && time >= -MAX_TIME) return Math.floor(time);
    throw this.refusal(given, horizon, batch.where?.(index), record);
  }

  /** Apart from `timestampOf`, which V8 inlines only while it is short. */
  private refusal(given: unknown, horizon: number, where: string | undefined, record: unknown): DreyError {
    const time = typeof given === 'number' ? given : given instanceof Date ? given.getTime() : Number.NaN;
    const place = where ?? `the record ${show(record)}`;
    if (Number.isFinite(time) && time > horizon) {
      return new DreyError(
        'BAD_INPUT',
        `${place}: the timestamp ${formatTime(time)} is more than ${formatDuration(this.maxAhead)} ahead of the clock.`,
        {
          hint: 'It would make all other records late. Check that it is in milliseconds; if it is right, raise watermarks.maxAhead.',
        },
      );
    }
    return new DreyError('BAD_INPUT', `${place}: the timestamp is ${show(given)}.`, {
      hint: 'watermarks.timestamp must give a Date, or milliseconds since 1970.',
    });
  }
}
