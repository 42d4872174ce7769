import { selectRows } from '../../core/columns/select.ts';
import type { KeyCodec } from '../../core/keys/key-codec.ts';
import { keyGroupOf } from '../../core/keys/key-groups.ts';
import type { KeyTable } from '../../core/keys/key-table.ts';
import type { Keys } from '../../core/keys/words.ts';
import type { Excerpt } from './ledger.ts';
import { UNSAVED } from './marks.ts';
import type { SavedStore, SlotOrder } from './saved-store.ts';

/** What may be left for the snapshot itself, during which records wait. */
export const SNAPSHOT_BYTES = 4 << 20;
/** Saving ahead keeps this many keys ahead of each record, so that few are changed again before the snapshot. */
const KEYS_PER_RECORD = 8;
const MOST_ROUNDS = 4;
const SAMPLE = 1024;

/** Brings the ledgers of one key table's stores up to date. */
export class KeyedSaver {
  /** Counted by the backend. */
  records = 0;

  constructor(
    private readonly saved: readonly SavedStore[],
    private readonly table: KeyTable,
    private readonly keys: KeyCodec,
    private readonly maxParallelism: number,
  ) {}

  /** For `measure`: odd, so that it does not keep step with patterns in the keys. */
  get sampleStride(): number {
    return Math.floor(this.table.slotCount / SAMPLE) | 1;
  }

  /** Saves these slots, or all, at once. */
  save(slots: Int32Array = this.unsavedSlots()): void {
    const order = this.byKeyGroup(slots);
    for (const each of this.saved) for (const _ of each.save(order));
  }

  /** Saves in slices, between which records flow, until little is left. */
  *saveAhead(): Generator<void> {
    const unsavedBytes = () => this.saved.reduce((sum, each) => sum + each.measure(this.sampleStride).unsavedBytes, 0);
    for (let round = 0; round < MOST_ROUNDS && unsavedBytes() > SNAPSHOT_BYTES; ) {
      if (yield* this.saveRound()) round++;
    }
  }

  keysOf({ batch, rows }: Excerpt): Keys {
    return this.keys.fromColumn(selectRows(batch, [{ name: 'key', type: this.keys.columnType }], rows).columns.key!);
  }

  /** Says whether it came to its end. It cannot once slots have been given to other keys. */
  private *saveRound(): Generator<void, boolean> {
    const { generation } = this.table;
    const order = this.byKeyGroup(this.unsavedSlots());
    let lead = 0;
    for (const each of this.saved) {
      for (const keys of each.save(order)) {
        for (lead += keys / this.saved.length; lead > 0; ) {
          const before = this.records;
          yield;
          if (this.table.generation !== generation) return false;
          lead = this.records === before ? 0 : lead - KEYS_PER_RECORD * (this.records - before);
        }
      }
    }
    return true;
  }

  private unsavedSlots(): Int32Array {
    const { slotCount, starts } = this.table;
    const any = new Uint32Array((slotCount + 3) >> 2); // four slots at a time
    for (const { store } of this.saved) {
      const flags = new Uint32Array(store.marks.flags.buffer);
      for (let word = 0; word < any.length; word++) if (flags[word] !== 0) any[word]! |= flags[word]!;
    }
    const flags = new Uint8Array(any.buffer);
    const slots = new Int32Array(slotCount);
    let count = 0;
    for (let word = 0; word < any.length; word++) {
      if (any[word] === 0) continue;
      for (let slot = 4 * word; slot < 4 * word + 4; slot++) {
        if ((flags[slot]! & UNSAVED) !== 0 && starts[slot] !== 0) slots[count++] = slot;
      }
    }
    return slots.subarray(0, count);
  }

  private byKeyGroup(given: Int32Array): SlotOrder {
    const { arena, starts } = this.table;
    const groups = new Uint16Array(given.length);
    const counts = new Int32Array(this.maxParallelism);
    for (let index = 0; index < given.length; index++) {
      arena.at = starts[given[index]!]!;
      groups[index] = keyGroupOf(this.keys.hashCode(arena), this.maxParallelism);
      counts[groups[index]!]!++;
    }
    let used = 0;
    const next = counts.map((count) => (used += count) - count);
    const slots = new Int32Array(used);
    for (let index = 0; index < given.length; index++) slots[next[groups[index]!]!++] = given[index]!;
    return { slots, ends: next };
  }
}
