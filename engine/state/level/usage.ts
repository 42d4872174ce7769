import type { KeyTable } from '../../../core/keys/key-table.ts';
import { grown } from '../marks.ts';
import { weighSlot } from '../saved-store.ts';
import type { KeyedStore } from '../store.ts';

/** What a key takes in the tables around its state. */
const BYTES_PER_KEY = 72;
/** Arrays are up to half empty, and objects are larger than their contents. */
const SLACK = 2;
/** Weighing a key costs what so many look-ups earn, and one more for each of its entries. */
const WEIGHING_COST = 16;
/** A prime, so that the keys weighed are spread over all. */
const STRIDE = 7919;

/** The memory that all the caches of one thread share. */
export class Budget {
  used = 0;
  caches = 0;

  constructor(readonly limit: number) {}
}

/** Estimates a cache's memory. Keys are weighed in turn, and a new one is taken to be like those weighed lately. */
export class Usage {
  keys = 0;
  private used = 0;
  /** 0 for a slot that is not in the cache. */
  private weights = new Int32Array(0);
  private typical = 2 * BYTES_PER_KEY;
  private weighings = 0;
  private credit = 0;
  private cursor = 0;

  constructor(
    private readonly budget: Budget,
    private readonly table: KeyTable,
    private readonly stores: readonly KeyedStore[],
  ) {
    budget.caches++;
  }

  /** A cache may have more than its share while the others have less. */
  isOver(factor: number): boolean {
    const { used, limit, caches } = this.budget;
    return used > factor * limit && this.used > (factor * limit) / caches && this.keys > 0;
  }

  /** How many keys like the present ones it could have. */
  keysAt(factor: number): number {
    return (factor * this.budget.limit) / this.typical;
  }

  grow(capacity: number): void {
    this.weights = grown(this.weights, capacity);
  }

  add(slot: number): void {
    this.keys++;
    this.set(slot, this.typical);
  }

  remove(slot: number): void {
    this.keys--;
    this.set(slot, 0);
  }

  earn(lookUps: number): void {
    this.credit += lookUps;
  }

  reweigh(): void {
    const { table } = this;
    for (; this.credit > 0; this.credit -= WEIGHING_COST) {
      const slot = (this.cursor = (this.cursor + STRIDE) % table.slotCount);
      if (this.weights[slot] === 0) continue;
      let bytes = 4 * table.wordCount(slot);
      for (const store of this.stores) {
        bytes += weighSlot(store, slot);
        this.credit -= store.count(slot);
      }
      this.set(slot, BYTES_PER_KEY + SLACK * bytes);
      this.typical += (this.weights[slot]! - this.typical) / Math.min(++this.weighings, 256);
    }
  }

  private set(slot: number, bytes: number): void {
    const change = Math.min(Math.round(bytes), 2 ** 31 - 1) - this.weights[slot]!;
    this.weights[slot]! += change;
    this.used += change;
    this.budget.used += change;
  }
}
