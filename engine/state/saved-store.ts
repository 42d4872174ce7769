import { bytesOf } from '../../core/columns/column.ts';
import type { KeyCodec } from '../../core/keys/key-codec.ts';
import type { KeyTable } from '../../core/keys/key-table.ts';
import { Words } from '../../core/keys/words.ts';
import { CHUNK_BYTES, CHUNK_ROWS } from '../../core/savepoint/model.ts';
import { type Keep, Ledger, NO_CHUNK, type StateSize } from './ledger.ts';
import { grown, UNSAVED, UNWRITTEN } from './marks.ts';
import { NO_SLOT, type Scope } from './scope.ts';
import type { KeyedStore } from './store.ts';

// What `places` holds for each slot: where its rows are in the ledger.
const CHUNK = 0;
const ROW = 1;
const COUNT = 2;
export const PLACE = 3;

/** As many slots as have their cache misses overlapped. */
const STRIDE = 256;
/** For one chunk, however few of them this store has changed. */
const MOST_VISITS = 4 * CHUNK_ROWS;

/** Slots in order of key group. Those of group `g` end at `ends[g]`. */
export interface SlotOrder {
  readonly slots: Int32Array;
  readonly ends: Int32Array;
}

/** The entries that will make one chunk. One is enough for the thread, since it is emptied before anything else runs. */
class Picked {
  length = 0;
  bytes = 0;
  readonly slots = new Int32Array(CHUNK_ROWS);
  readonly positions = new Int32Array(CHUNK_ROWS);
  readonly groups = new Int32Array(CHUNK_ROWS);
  readonly keyStarts = new Int32Array(CHUNK_ROWS);
  /** Keys are copied as they are picked, while they are in the processor's cache. */
  readonly keys = new Words();

  clear(): void {
    this.length = this.bytes = this.keys.end = 0;
  }
}

const picked = new Picked();

/** A keyed store, and the ledger of its saved rows. */
export class SavedStore {
  readonly ledger: Ledger;
  places = new Int32Array(0);

  constructor(
    readonly store: KeyedStore,
    private readonly table: KeyTable,
    private readonly keys: KeyCodec,
    private readonly scope: Scope,
    keep: Keep,
  ) {
    this.ledger = new Ledger(store.info, keep);
  }

  grow(capacity: number): void {
    this.store.grow(capacity);
    this.store.marks.grow(capacity);
    // Memory that has never been written costs nothing, so it is not copied either.
    this.places = this.isBlank ? new Int32Array(PLACE * capacity) : grown(this.places, PLACE * capacity);
  }

  hasRows(slot: number): boolean {
    return !this.isBlank && this.places[PLACE * slot + CHUNK] !== NO_CHUNK;
  }

  beginsAt(slot: number, chunk: number, row: number): boolean {
    return this.places[PLACE * slot + CHUNK] === chunk && this.places[PLACE * slot + ROW] === row;
  }

  /** With a `stride` above 1, what has changed is estimated from a sample. */
  measure(stride: number): StateSize & { readonly unsavedBytes: number } {
    const { store, table, places } = this;
    const { flags } = store.marks;
    let [fresh, stale, bytes] = [0, 0, 0];
    for (let slot = 0; slot < table.slotCount; slot += stride) {
      if ((flags[slot]! & UNSAVED) === 0) continue;
      const count = store.count(slot);
      fresh += stride * count;
      stale += stride * places[PLACE * slot + COUNT]!;
      if (count > 0) bytes += stride * (4 * count * table.wordCount(slot) + weighSlot(store, slot));
    }
    const saved = this.ledger.size;
    const kept = Math.max(0, saved.rows - stale);
    return {
      rows: kept + fresh,
      bytes: Math.round(bytes + (kept && (saved.bytes * kept) / saved.rows)),
      unsavedBytes: bytes,
    };
  }

  /** Writes the unsaved ones among some slots. After each chunk it says how many; the state may change meanwhile. */
  *save(order: SlotOrder): Generator<number> {
    const { flags } = this.store.marks;
    // Looking through all marks in order is quicker than looking up so many.
    if (16 * order.slots.length > flags.length && !flags.includes(UNSAVED | UNWRITTEN) && !flags.includes(UNSAVED))
      return;
    for (let index = 0; index < order.slots.length; ) {
      const before = index;
      index = this.saveChunk(order, index);
      yield index - before;
    }
  }

  private get isBlank(): boolean {
    return this.ledger.next === NO_CHUNK + 1;
  }

  /** Gives the index at which to go on. */
  private saveChunk({ slots, ends }: SlotOrder, first: number): number {
    const { store, places, ledger, scope } = this;
    const { flags } = store.marks;
    const hasTtl = store.info.ttl !== undefined;
    let [index, group] = [first, 0];
    picked.clear();
    const end = Math.min(slots.length, first + MOST_VISITS);
    for (let prefetched = first; index < end && picked.bytes < CHUNK_BYTES; index++) {
      const slot = (scope.slot = slots[index]!);
      if ((flags[slot]! & UNSAVED) === 0) continue;
      if (index >= prefetched) this.prefetch(slots, (prefetched = index + STRIDE) - STRIDE);
      if (hasTtl) store.expire(slot);
      const count = store.count(slot);
      if (picked.length > 0 && picked.length + count > CHUNK_ROWS) break;
      store.verify?.(slot);
      flags[slot]! &= ~UNSAVED;
      const place = PLACE * slot;
      if (this.hasRows(slot)) ledger.drop(places[place + CHUNK]!, places[place + ROW]!, places[place + COUNT]!);
      places[place + CHUNK] = count > 0 ? ledger.next : NO_CHUNK;
      places[place + ROW] = picked.length;
      places[place + COUNT] = count;
      while (index >= ends[group]!) group++;
      for (let position = 0; position < count; position++) this.pick(slot, position, group);
    }
    this.flush();
    scope.slot = NO_SLOT;
    return index;
  }

  private pick(slot: number, position: number, group: number): void {
    if (picked.length === CHUNK_ROWS || (position > 0 && picked.bytes >= 2 * CHUNK_BYTES)) this.flush();
    const { keys } = picked;
    const row = picked.length++;
    picked.slots[row] = slot;
    picked.positions[row] = position;
    picked.groups[row] = group;
    const isNewKey = position === 0 || row === 0;
    const keyStart = (picked.keyStarts[row] = isNewKey ? keys.end : picked.keyStarts[row - 1]!);
    if (isNewKey) this.table.copyKey(slot, keys);
    picked.bytes += 4 * (keys.end - keyStart) + this.store.weigh(slot, position);
  }

  private flush(): void {
    const { length } = picked;
    if (length === 0) return;
    const columns = {
      key: this.keys.toColumn(picked.keys, picked.keyStarts.subarray(0, length)),
      key_group: { length, values: bytesOf(picked.groups.slice(0, length)) },
      ...this.store.columns(picked.slots.subarray(0, length), picked.positions.subarray(0, length)),
    };
    this.ledger.add({ length, columns });
    picked.clear();
  }

  private prefetch(slots: Int32Array, first: number): void {
    const { table, places } = this;
    const some = slots.subarray(first, first + STRIDE);
    let sum = this.store.prefetch(some, some.length);
    table.prefetch(some, some.length);
    for (let index = 0; index < some.length; index++) sum += this.store.marks.flags[some[index]!]!;
    if (!this.isBlank) for (let index = 0; index < some.length; index++) sum += places[PLACE * some[index]!]!;
    table.touched = sum & 1;
  }
}

export function weighSlot(store: KeyedStore, slot: number): number {
  let bytes = 0;
  for (let position = 0, count = store.count(slot); position < count; position++) bytes += store.weigh(slot, position);
  return bytes;
}
