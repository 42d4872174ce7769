import type { Batch } from '../../core/columns/column.ts';
import type { Packer } from '../../core/packing/packer.ts';
import type { Unpacker } from '../../core/packing/unpacker.ts';
import { grown } from './marks.ts';
import { RowStore } from './store.ts';

// What `heads` holds for each slot.
const START = 0;
const LENGTH = 1;
const BLOCK = 2; // where the block starts, which is before the first row once rows have left its front
const CAPACITY = 3;
const HEAD = 4;

/** State with many entries for a key. They lie together in a block of rows, whose size is a power of two. */
export abstract class BlockStore extends RowStore {
  private heads = new Int32Array(0);
  private usedRows = 0;
  /** The starts of the free blocks, by the logarithm of their size. */
  private readonly free: number[][] = Array.from({ length: 32 }, () => []);

  isEmpty(): boolean {
    const slot = this.scope.currentSlot();
    // One live entry settles it, and the last is the likeliest to be one.
    const length = this.lengthOf(slot);
    if (length > 0 && !this.expiry?.ttl.returnExpired && this.isExpired(this.rowOf(slot, length - 1)))
      this.expire(slot);
    return this.lengthOf(slot) === 0;
  }

  clear(): void {
    this.forget(this.scope.currentSlot());
  }

  grow(slotCapacity: number): void {
    this.heads = grown(this.heads, HEAD * slotCapacity);
  }

  pack(slot: number, out: Packer): void {
    out.push(this.lengthOf(slot));
    this.rows.pack(this.rowOf(slot, 0), this.lengthOf(slot), out);
  }

  unpack(slot: number, from: Unpacker): void {
    this.resize(slot, from.next());
    this.rows.unpack(this.rowOf(slot, 0), this.lengthOf(slot), from);
  }

  forget(slot: number): void {
    if (this.lengthOf(slot) > 0) this.resize(slot, 0);
  }

  count(slot: number): number {
    return this.lengthOf(slot);
  }

  protected lengthOf(slot: number): number {
    return this.heads[HEAD * slot + LENGTH]!;
  }

  prefetch(slots: Int32Array, length: number): number {
    const { heads } = this;
    const { halves } = this.rows;
    const width = 2 * this.rows.width;
    let sum = 0;
    for (let index = 0; index < length; index++) sum ^= heads[HEAD * slots[index]!]!;
    for (let index = 0; index < length && halves.length > 0; index++) {
      const head = HEAD * slots[index]!;
      const first = heads[head + START]! * width;
      const last = first + Math.min(Math.max(heads[head + LENGTH]! * width - 1, 0), 32);
      sum ^= halves[first]! ^ halves[(first + last) >> 1]! ^ halves[last]!;
    }
    return sum;
  }

  expire(slot: number): void {
    const start = this.rowOf(slot, 0);
    const length = this.lengthOf(slot);
    let kept = 0;
    for (let row = start; row < start + length; row++) {
      if (this.isExpired(row)) continue;
      if (row !== start + kept) this.rows.move(row, start + kept, 1);
      kept++;
    }
    if (kept < length) this.resize(slot, kept);
  }

  protected rowOf(slot: number, position: number): number {
    return this.heads[HEAD * slot + START]! + position;
  }

  /** Adds a row at the end of a slot's block, and gives it. */
  protected append(slot: number): number {
    const length = this.lengthOf(slot);
    this.resize(slot, length + 1);
    return this.rowOf(slot, length);
  }

  /** Keeps the first rows. The block may move. */
  protected resize(slot: number, length: number): void {
    const head = HEAD * slot;
    const { heads, rows } = this;
    const start = heads[head + START]!;
    const before = heads[head + LENGTH]!;
    const block = heads[head + BLOCK]!;
    const capacity = heads[head + CAPACITY]!;
    heads[head + LENGTH] = length;
    this.marks.set(slot);
    if (length < before) rows.release(start + length, before - length);
    if (start + length <= block + capacity && 4 * length > capacity) return;

    // A block that is used as a queue gets room to spare, or it would move on every other append.
    const sizeClass = 32 - Math.clz32((start > block ? length + (length >> 1) : length) - 1);
    heads[head + CAPACITY] = length === 0 ? 0 : 1 << sizeClass;
    heads[head + START] = heads[head + BLOCK] = length === 0 ? 0 : this.allocate(sizeClass);
    const kept = Math.min(before, length);
    rows.move(start, heads[head + START]!, kept);
    if (capacity > 0) this.free[31 - Math.clz32(capacity)]!.push(block);
  }

  /** Makes room for a row before `position`, and gives it. */
  protected insertRow(slot: number, position: number): number {
    const later = this.lengthOf(slot) - position;
    this.append(slot);
    const row = this.rowOf(slot, position);
    if (later > 0) this.rows.move(row, row + 1, later);
    return row;
  }

  /** Taking rows from the front moves none of the others. */
  protected removeRows(slot: number, position: number, count: number): void {
    const length = this.lengthOf(slot) - count;
    const row = this.rowOf(slot, position);
    if (position === 0) {
      this.rows.release(row, count);
      this.heads[HEAD * slot + START] = row + count;
      this.heads[HEAD * slot + LENGTH] = length;
    } else {
      this.rows.move(row + count, row, length - position);
    }
    this.resize(slot, length);
  }

  protected rowsAt(slots: Int32Array, positions: Int32Array): Int32Array {
    return slots.map((slot, index) => this.rowOf(slot, positions[index]!));
  }

  /** Appends a row for each row of the batch, and gives them. */
  protected loadRows(slots: Int32Array, batch: Batch): Int32Array {
    const positions = new Int32Array(slots.length);
    for (let index = 0; index < slots.length; ) {
      const slot = slots[index]!;
      let length = this.lengthOf(slot);
      while (index < slots.length && slots[index] === slot) positions[index++] = length++;
      this.resize(slot, length);
    }
    const rows = this.rowsAt(slots, positions);
    this.loadValues(rows, batch);
    return rows;
  }

  private allocate(sizeClass: number): number {
    const reused = this.free[sizeClass]!.pop();
    if (reused !== undefined) return reused;
    const start = this.usedRows;
    this.usedRows += 1 << sizeClass;
    if (this.usedRows > this.rows.capacity) this.rows.grow(2 * this.usedRows);
    return start;
  }
}
