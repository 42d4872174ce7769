import { type Batch, bytesOf } from '../../core/columns/column.ts';
import type { KeyCodec } from '../../core/keys/key-codec.ts';
import { keyGroupOf } from '../../core/keys/key-groups.ts';
import type { KeyTable } from '../../core/keys/key-table.ts';
import { Words } from '../../core/keys/words.ts';
import { CHUNK_BYTES, CHUNK_ROWS } from '../../core/savepoint/model.ts';
import type { KeyedStore } from './store.ts';

/** As many slots as have their cache misses overlapped. */
const STRIDE = 256;

/** The slots in use, sorted by key group. Those of group `g` end at `ends[g]`. */
interface SlotOrder {
  readonly slots: Int32Array;
  readonly ends: Int32Array;
}

/** How far a store has been gone through. */
interface Cursor {
  index: number;
  position: number;
  group: number;
}

/** Turns the stores of one key table into batches, in order of key group. Nothing may change meanwhile. */
export class KeyedBatcher {
  private order: SlotOrder | undefined;
  /** The keys of one batch. They are copied as they are picked, while they are in the processor's cache. */
  private readonly words = new Words();

  constructor(
    private readonly table: KeyTable,
    private readonly keys: KeyCodec,
    private readonly maxParallelism: number,
  ) {}

  *batches(store: KeyedStore): Generator<Batch> {
    this.order ??= this.sortByKeyGroup();
    const cursor = { index: 0, position: 0, group: 0 };
    const [slots, positions, starts] = [0, 1, 2].map(() => new Int32Array(CHUNK_ROWS));
    for (;;) {
      const groups = new Int32Array(CHUNK_ROWS);
      const length = this.pick(store, cursor, slots!, positions!, starts!, groups);
      if (length === 0) return;
      const columns = {
        key: this.keys.toColumn(this.words, starts!.subarray(0, length)),
        key_group: { length, values: bytesOf(groups.subarray(0, length)) },
        ...store.columns(slots!.subarray(0, length), positions!.subarray(0, length)),
      };
      yield { length, columns };
    }
  }

  /** Fills the arrays with a chunk's worth of entries, and says how many. */
  private pick(
    store: KeyedStore,
    cursor: Cursor,
    slots: Int32Array,
    positions: Int32Array,
    starts: Int32Array,
    groups: Int32Array,
  ): number {
    const { table, words } = this;
    const order = this.order!;
    let { index, position, group } = cursor;
    let length = 0;
    let bytes = 0;
    let count = -1;
    words.end = 0;
    while (index < order.slots.length && length < CHUNK_ROWS && bytes + 4 * words.end < CHUNK_BYTES) {
      if (position === 0 && index % STRIDE === 0) this.prefetch(order.slots.subarray(index, index + STRIDE));
      const slot = order.slots[index]!;
      if (position === 0 || count < 0) count = store.count(slot);
      if (position < count) {
        while (index >= order.ends[group]!) group++;
        slots[length] = slot;
        positions[length] = position;
        starts[length] = words.end;
        groups[length++] = group;
        table.copyKey(slot, words);
        bytes += store.weigh(slot, position++);
      }
      if (position === count) {
        position = 0;
        index++;
      }
    }
    Object.assign(cursor, { index, position, group });
    return length;
  }

  private prefetch(slots: Int32Array): void {
    let sum = 0;
    for (let index = 0; index < slots.length; index++) sum += this.table.wordCount(slots[index]!);
    this.table.touched = sum & 1;
  }

  private sortByKeyGroup(): SlotOrder {
    const { arena, starts, slotCount } = this.table;
    const groups = new Uint16Array(slotCount);
    const counts = new Int32Array(this.maxParallelism);
    for (let slot = 0; slot < slotCount; slot++) {
      if ((arena.at = starts[slot]!) === 0) continue;
      groups[slot] = keyGroupOf(this.keys.hashCode(arena), this.maxParallelism);
      counts[groups[slot]!]!++;
    }
    let used = 0;
    const next = counts.map((count) => (used += count) - count);
    const slots = new Int32Array(used);
    for (let slot = 0; slot < slotCount; slot++) if (starts[slot] !== 0) slots[next[groups[slot]!]!++] = slot;
    return { slots, ends: next };
  }
}
