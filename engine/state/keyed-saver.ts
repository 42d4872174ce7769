import { selectRows } from '../../core/columns/select.ts';
import type { KeyCodec } from '../../core/keys/key-codec.ts';
import { keyGroupOf } from '../../core/keys/key-groups.ts';
import type { KeyTable } from '../../core/keys/key-table.ts';
import { type Keys, Words } from '../../core/keys/words.ts';
import { sortByRank } from '../../core/sort-by-rank.ts';
import type { Excerpt } from './ledger.ts';
import { UNSAVED } from './marks.ts';
import type { SavedStore, SlotOrder } from './saved-store.ts';

/** What may be left for the snapshot itself, during which records wait. */
const SNAPSHOT_BYTES = 1 << 20;
/** Keys that change again while they are saved ahead are only written twice, so then up to this much is left to it. */
const MOST_SNAPSHOT_BYTES = 64 << 20;
/** The share that a round may leave, and how much of the lesson lasts through each snapshot. */
const [WORTH_A_ROUND, FORGETTING] = [0.15, 0.98];
/** Saving ahead keeps this many keys ahead of each record, so that few are changed again before the snapshot. */
const KEYS_PER_RECORD = 8;
const MOST_ROUNDS = 4;
const SAMPLE = 1024;
const SLOTS_PER_SLICE = 32_768;

/** Brings the ledgers of one key table's stores up to date. */
export class KeyedSaver {
  /** Counted by the backend. */
  records = 0;
  private leftToSnapshot = SNAPSHOT_BYTES;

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
    const groups = new Int32Array(slots.length);
    this.findGroups(slots, groups);
    const order = this.byKeyGroup(slots, groups);
    for (const each of this.saved) for (const _ of each.save(order));
  }

  /** Saves in slices, between which records flow, until little is left or that no longer helps. */
  *saveAhead(): Generator<void> {
    const unsavedBytes = () => this.saved.reduce((sum, each) => sum + each.measure(this.sampleStride).unsavedBytes, 0);
    for (let round = 0, before = unsavedBytes(); round < MOST_ROUNDS && before > this.leftToSnapshot; ) {
      if (!(yield* this.saveRound())) continue;
      const after = unsavedBytes();
      if (after > WORTH_A_ROUND * before) this.leftToSnapshot = Math.min(2 * before, MOST_SNAPSHOT_BYTES);
      [round, before] = [round + 1, after];
    }
  }

  saveAll(): void {
    this.save();
    this.leftToSnapshot = Math.max(SNAPSHOT_BYTES, FORGETTING * this.leftToSnapshot);
  }

  keysOf({ batch, rows }: Excerpt): Keys {
    return this.keys.fromColumn(selectRows(batch, [{ name: 'key', type: this.keys.columnType }], rows).columns.key!);
  }

  /** Says whether it came to its end. It cannot once slots have been given to other keys. */
  private *saveRound(): Generator<void, boolean> {
    const { generation } = this.table;
    const slots = this.unsavedSlots();
    const groups = new Int32Array(slots.length);
    for (let first = 0; first < slots.length; first += SLOTS_PER_SLICE) {
      this.findGroups(slots.subarray(first, first + SLOTS_PER_SLICE), groups.subarray(first));
      yield;
      if (this.table.generation !== generation) return false;
    }
    const order = this.byKeyGroup(slots, groups);
    for (const each of this.saved) {
      for (const keys of each.save(order)) {
        for (let lead = keys / this.saved.length; lead > 0; ) {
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
    const marks = this.saved.map(({ store }) => new Int32Array(store.marks.flags.buffer)); // four slots at a time
    const slots = new Words();
    for (let word = 0; 4 * word < slotCount; word++) {
      let flags = 0;
      for (let store = 0; store < marks.length; store++) flags |= marks[store]![word]!;
      for (let slot = 4 * word; flags !== 0; slot++, flags >>>= 8)
        if ((flags & UNSAVED) !== 0 && starts[slot] !== 0) slots.push(slot);
    }
    return slots.words.subarray(0, slots.end);
  }

  private findGroups(slots: Int32Array, groups: Int32Array): void {
    const { table } = this;
    const { arena, starts } = table;
    for (let index = 0; index < slots.length; index++) {
      if (index % 256 === 0) table.prefetch(slots.subarray(index), Math.min(256, slots.length - index));
      arena.at = starts[slots[index]!]!;
      groups[index] = keyGroupOf(this.keys.hashCode(arena), this.maxParallelism);
    }
  }

  private byKeyGroup(slots: Int32Array, groups: Int32Array): SlotOrder {
    const { rows, ends } = sortByRank(groups, this.maxParallelism);
    for (let index = 0; index < rows.length; index++) rows[index] = slots[rows[index]!]!;
    return { slots: rows, ends };
  }
}
