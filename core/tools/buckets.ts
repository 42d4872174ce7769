// Brings the rows of each key together, for tables of any size: they are dealt by key into buckets on disk.
import { type Batch, batchSize, bytesOf } from '../columns/column.ts';
import { concatRows } from '../columns/concat.ts';
import { selectRows } from '../columns/select.ts';
import { murmurFinish } from '../keys/key-groups.ts';
import { isKeyed } from '../savepoint/model.ts';
import type { TableShape } from '../savepoint/state-tables.ts';
import { sortByRank } from '../sort-by-rank.ts';
import { placesOf } from './row-keys.ts';
import type { Place, Scratch } from './scratch.ts';

const BUCKETS = 256;
/** So much is gathered before it is dealt, and so much is read back at once. */
const [GATHERED_BYTES, RUN_BYTES] = [8 << 20, 4 << 20];

/** From one bucket up to another. */
export type Run = readonly [first: number, end: number];

export class Buckets {
  rows = 0;
  private readonly places = Array.from({ length: BUCKETS }, (): Place[] => []);
  private held: Batch[] = [];
  private heldBytes = 0;
  private readonly groups: number;

  /** Rows get their key groups here. Those of a bucket never come before those of an earlier one. */
  constructor(
    readonly table: TableShape,
    private readonly scratch: Scratch,
  ) {
    this.groups = isKeyed(table.state) ? table.operator.maxParallelism : 1;
  }

  /** Cuts the buckets into runs that fit in memory, for all the tables together. Nothing can be added afterwards. */
  static *runs(...all: readonly Buckets[]): Generator<Run> {
    for (const buckets of all) buckets.deal();
    for (let [first, end, bytes] = [0, 0, 0]; end < BUCKETS; ) {
      for (const { places } of all) for (const [, length] of places[end]!) bytes += length;
      if (++end < BUCKETS ? bytes < RUN_BYTES : bytes === 0) continue;
      yield [first, end];
      [first, bytes] = [end, 0];
    }
  }

  add(batch: Batch): void {
    this.rows += batch.length;
    this.held.push(batch);
    if ((this.heldBytes += batchSize(batch)) >= GATHERED_BYTES) this.deal();
  }

  /** The rows of each key are in the order in which they were added. */
  read([first, end]: Run): Batch {
    return this.scratch.read(this.places.slice(first, end).flat(), this.table.columns);
  }

  private deal(): void {
    const { table, groups } = this;
    const given = table.columns.filter(({ name }) => name !== 'key_group' || table.operator.keyHash === 'unknown');
    const { length, columns } = concatRows(this.held, given);
    [this.held, this.heldBytes] = [[], 0];
    const { codes, groups: groupOf } = placesOf({ length, columns }, table);
    const bucketOf = codes.map(
      (code, row) => ((groupOf[row]! + (murmurFinish(code) >>> 0) / 2 ** 32) * BUCKETS) / groups,
    );
    const batch = { length, columns: { ...columns, key_group: { length, values: bytesOf(groupOf) } } };
    const { rows, ends } = sortByRank(bucketOf, BUCKETS);
    for (const [bucket, end] of ends.entries()) {
      const own = rows.subarray(ends[bucket - 1] ?? 0, end);
      if (own.length > 0) this.places[bucket]!.push(this.scratch.write(selectRows(batch, table.columns, own)));
    }
  }
}
