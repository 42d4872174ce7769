// What makes checkpoints incremental. A state's rows are written once, into chunks that never change. A row that is
// replaced or removed is marked dead, and a checkpoint is the list of chunks with their marks. A chunk goes when its
// last row dies; the owner hastens that for sparse and small chunks by writing their rows again.
import { type Batch, bitAt, setBit } from '../../core/columns/column.ts';
import { columnToNumbers } from '../../core/columns/numbers.ts';
import { rowsWhere } from '../../core/columns/select.ts';
import type { DeadRows } from '../../core/savepoint/chunks.ts';
import type { Chunk, StateInfo } from '../../core/savepoint/model.ts';
import type { Expiry } from './scope.ts';

/** Takes a batch of an operator's state to be stored. */
export type Keep = (state: StateInfo, batch: Batch) => Chunk;

export interface Part {
  readonly chunk: Chunk;
  readonly dead?: DeadRows;
}

export interface StateSnapshot extends StateInfo {
  readonly parts: readonly Part[];
}

export interface StateSize {
  readonly rows: number;
  /** An estimate, before compression. */
  readonly bytes: number;
}

/** Some rows of one chunk. */
export interface Excerpt {
  readonly number: number;
  readonly batch: Batch;
  readonly rows: Int32Array;
}

/** Chunks are numbered from 1. */
export const NO_CHUNK = 0;

/** Chunks below this size are merged once there are so many. */
const SMALL_BYTES = 128 << 10;
const MOST_SMALL = 8;

class Entry {
  readonly dead: Uint8Array;
  live: number;
  /** No live row has an older stamp. */
  oldest: number;
  /** As the last snapshot gave it, while no row has died since. */
  part: Part | undefined;

  constructor(
    readonly number: number,
    readonly chunk: Chunk,
  ) {
    this.dead = new Uint8Array((chunk.rows + 7) >> 3);
    this.live = chunk.rows;
    this.oldest = chunk.stamps?.min ?? Infinity;
  }

  get liveBytes(): number {
    return (this.chunk.rawBytes * this.live) / this.chunk.rows;
  }

  excerpt(): Excerpt {
    const rows = rowsWhere(this.chunk.rows, (row) => !bitAt(this.dead, row));
    return { number: this.number, batch: this.chunk.read(), rows };
  }
}

export class Ledger {
  /** The number that the next chunk will have. */
  next = NO_CHUNK + 1;
  private readonly entries = new Map<number, Entry>();
  /** The bytes that have died since the last review, beyond those that it had written again. */
  private credit = 0;

  constructor(
    private readonly info: StateInfo,
    private readonly keep: Keep,
  ) {}

  get size(): StateSize {
    const size = { rows: 0, bytes: 0 };
    for (const { live, liveBytes } of this.entries.values()) {
      size.rows += live;
      size.bytes += liveBytes;
    }
    return size;
  }

  add(batch: Batch): void {
    this.entries.set(this.next, new Entry(this.next++, this.keep(this.info, batch)));
  }

  /** Marks rows dead. They may go on into the following chunks. */
  drop(number: number, first: number, count: number): void {
    const entry = this.entries.get(number)!;
    const { dead, chunk } = entry;
    const here = Math.min(count, chunk.rows - first);
    for (let row = first; row < first + here; row++) setBit(dead, row);
    entry.part = undefined;
    this.credit += (here * chunk.rawBytes) / chunk.rows;
    if ((entry.live -= here) === 0) this.entries.delete(number);
    if (here < count) this.drop(number + 1, 0, count - here);
  }

  snapshot(): StateSnapshot {
    const parts = Array.from(this.entries.values(), (entry) => {
      const { chunk, dead, live } = entry;
      return (entry.part ??= {
        chunk,
        dead: live < chunk.rows ? { bits: dead.slice(), count: chunk.rows - live } : undefined,
      });
    });
    return { ...this.info, parts };
  }

  /** All live rows. */
  *excerpts(): Generator<Excerpt> {
    for (const entry of this.entries.values()) yield entry.excerpt();
  }

  /**
   * The rows that their owner should write again: those that keep a sparse or small chunk alive, and those that have
   * expired. This takes no more work than recent changes did, but if `isThorough` it finds all that have expired.
   */
  *review(expiry: Expiry | undefined, isThorough: boolean): Generator<Excerpt> {
    const all = [...this.entries.values()].sort((a, b) => a.liveBytes - b.liveBytes);
    const mergesSmall = (all[MOST_SMALL - 1]?.liveBytes ?? Infinity) < SMALL_BYTES;
    const isWasteful = (entry: Entry) =>
      2 * entry.live < entry.chunk.rows || (mergesSmall && entry.liveBytes < SMALL_BYTES);
    const allowance = Math.max(this.credit, MOST_SMALL * SMALL_BYTES);
    this.credit = 0;

    let spent = 0;
    for (const entry of all.filter(isWasteful)) {
      if (spent >= allowance) break;
      spent += entry.liveBytes;
      this.credit -= entry.liveBytes;
      if (entry.live > 0) yield entry.excerpt();
    }

    spent = 0;
    for (const entry of all.sort((a, b) => a.oldest - b.oldest)) {
      if (!expiry?.hasPassed(entry.oldest) || (spent >= allowance && !isThorough)) break;
      spent += entry.chunk.rawBytes;
      if (entry.live > 0) yield expiredRows(entry, expiry);
    }
  }
}

function expiredRows(entry: Entry, expiry: Expiry): Excerpt {
  const live = entry.excerpt();
  const stamps = columnToNumbers('date', live.batch.columns.last_access!);
  entry.oldest = Infinity;
  const rows = live.rows.filter((row) => {
    if (expiry.hasPassed(stamps[row]!)) return true;
    entry.oldest = Math.min(entry.oldest, stamps[row]!);
    return false;
  });
  return { ...live, rows };
}
