import type { Batch } from '../columns/column.ts';
import { columnToNumbers, numbersToColumn } from '../columns/numbers.ts';
import { isExpired, type Ttl } from '../state/ttl.ts';
import type { Chunk, OperatorInfo } from './model.ts';

export function stampsOf({ columns }: Batch): Float64Array {
  return columnToNumbers('date', columns.last_access!);
}

/** A batch without stamps has them all at 0 before the change. */
export function withStamps(batch: Batch, change: (stamp: number) => number): Batch {
  const stamps = batch.columns.last_access ? stampsOf(batch) : new Float64Array(batch.length);
  return { ...batch, columns: { ...batch.columns, last_access: numbersToColumn('date', stamps.map(change)) } };
}

/** The stamp that all entries get when a TTL is switched on or changes its clock. */
export function firstStamp({ watermark }: OperatorInfo, before: Ttl | undefined, after: Ttl | undefined, now: number) {
  if (after === undefined || after.clock === before?.clock) return undefined;
  return after.clock === 'event' ? (watermark ?? now) : now;
}

/** What a TTL's clock shows, if the wall clock shows `now`. */
export function clockOf({ watermark = -Infinity }: OperatorInfo, { clock }: Pick<Ttl, 'clock'>, now: number): number {
  return clock === 'event' ? watermark : now;
}

/** How many of a chunk's rows have expired, as far as can be told without reading it. */
export function expiredShare({ stamps }: Chunk, ttl: Ttl, now: number): 'none' | 'some' | 'all' {
  if (!stamps) return 'some';
  return isExpired(stamps.max, ttl, now) ? 'all' : isExpired(stamps.min, ttl, now) ? 'some' : 'none';
}
