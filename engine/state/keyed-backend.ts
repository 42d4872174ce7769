import { type Batch, bytesOf } from '../../core/columns/column.ts';
import { type KeyCodec, keyCodec } from '../../core/keys/key-codec.ts';
import { keyGroupOf } from '../../core/keys/key-groups.ts';
import { KeyTable, type SlotOwner } from '../../core/keys/key-table.ts';
import type { KeyList } from '../../core/keys/words.ts';
import {
  CHUNK_BYTES,
  CHUNK_ROWS,
  type Chunk,
  type StateDraft,
  type StateInfo,
  total,
} from '../../core/savepoint/model.ts';
import type { Type } from '../../core/schema/types.ts';
import { ListStore } from './list-store.ts';
import { MapStore } from './map-store.ts';
import { NO_SLOT, type Scope } from './scope.ts';
import type { KeyedStore } from './store.ts';
import { TimerStore } from './timer-store.ts';
import { ValueStore } from './value-store.ts';

const STORES: Partial<Record<StateInfo['kind'], new (info: StateInfo, scope: Scope) => KeyedStore>> = {
  value: ValueStore,
  list: ListStore,
  map: MapStore,
};

/** The slots in use, sorted by key group. Those of group `g` end at `ends[g]`. */
interface SlotOrder {
  readonly slots: Int32Array;
  readonly ends: Int32Array;
}

/** All the keyed state and timers of one operator, in memory. */
export class KeyedBackend implements SlotOwner {
  readonly timers = new TimerStore();
  readonly stores: readonly KeyedStore[];
  private readonly expiring: readonly KeyedStore[];
  private readonly table = new KeyTable(this);
  private readonly keys: KeyCodec;
  private sweepSlot = 0;
  private sweepCredit = 0;

  constructor(
    keyType: Type,
    states: readonly StateInfo[],
    private readonly maxParallelism: number,
    private readonly scope: Scope,
  ) {
    this.keys = keyCodec(keyType);
    this.stores = states.map((info) => (info.kind === 'timers' ? this.timers : new STORES[info.kind]!(info, scope)));
    this.expiring = this.stores.filter((store) => store.info.ttl);
  }

  get hasTtl(): boolean {
    return this.expiring.length > 0;
  }

  /** Finds the slots for a batch of keys, and starts loading their state into the processor's cache. */
  lookUp(keys: KeyList, slots: Int32Array): void {
    this.table.find(keys, slots);
    for (const store of this.stores) this.table.touched ^= store.prefetch(slots, keys.count) & 1;
  }

  keyAt(slot: number): unknown {
    const { arena, starts } = this.table;
    arena.at = starts[slot]!;
    return this.keys.read(arena);
  }

  /** Looks at about `effort` entries, going round the keys, and removes those that have expired. */
  sweep(effort: number): void {
    const { slotCount } = this.table;
    this.scope.enter(NO_SLOT, Number.NaN);
    // A long list is paid off over later calls, so it is not scanned more often than traffic warrants.
    this.sweepCredit = Math.min(this.sweepCredit + effort, effort);
    for (let visited = 0; this.sweepCredit > 0 && visited < slotCount; visited++) {
      const slot = (this.sweepSlot = (this.sweepSlot + 1) % slotCount);
      for (const store of this.expiring) {
        this.sweepCredit -= Math.max(1, store.count(slot)) / this.expiring.length;
        store.expire(slot);
      }
    }
  }

  restore(states: ReadonlyMap<string, readonly Chunk[]>): void {
    const chunksOf = (store: KeyedStore) => states.get(store.info.name) ?? [];
    const singles = this.stores.filter((store) => store instanceof ValueStore);
    this.table.reserve(Math.max(0, ...singles.map((store) => total(chunksOf(store), 'rows'))));
    for (const store of this.stores) {
      for (const chunk of chunksOf(store)) {
        const batch = chunk.read();
        const slots = new Int32Array(batch.length);
        this.table.find(this.keys.fromColumn(batch.columns.key!), slots);
        store.load(slots, batch);
      }
    }
  }

  /** The batches are made as they are asked for, so nothing may change until the last has been. */
  snapshot(): StateDraft[] {
    if (this.hasTtl) {
      this.sweepCredit = 0;
      this.sweep(Infinity);
    }
    let order: SlotOrder | undefined;
    const batches = (store: KeyedStore) => ({
      [Symbol.iterator]: () => this.batches(store, (order ??= this.sortByKeyGroup())),
    });
    return this.stores.map((store) => ({
      ...store.info,
      batches:
        store === this.timers && this.timers.event.size + this.timers.processing.size === 0 ? [] : batches(store),
    }));
  }

  isInUse(slot: number): boolean {
    for (const store of this.stores) if (store.count(slot) > 0) return true;
    return false;
  }

  grow(capacity: number): void {
    for (const store of this.stores) store.grow(capacity);
  }

  private sortByKeyGroup(): SlotOrder {
    const { arena, starts, slotCount } = this.table;
    const groups = new Uint16Array(slotCount);
    const ends = new Int32Array(this.maxParallelism);
    for (let slot = 0; slot < slotCount; slot++) {
      if ((arena.at = starts[slot]!) !== 0)
        ends[(groups[slot] = keyGroupOf(this.keys.hashCode(arena), this.maxParallelism))]!++;
    }
    let used = 0;
    const next = ends.map((count) => (used += count) - count);
    const slots = new Int32Array(used);
    for (let slot = 0; slot < slotCount; slot++) if (starts[slot] !== 0) slots[next[groups[slot]!]!++] = slot;
    return { slots, ends: next };
  }

  private *batches(store: KeyedStore, order: SlotOrder): Generator<Batch> {
    const picker = new EntryPicker(store, order, this.table);
    while (picker.pick()) {
      const { slots, positions, groups } = picker;
      const key = this.keys.toColumn(
        this.table.arena,
        slots.map((slot) => this.table.starts[slot]!),
      );
      const columns = {
        key,
        key_group: { length: groups.length, values: bytesOf(groups) },
        ...store.columns(slots, positions),
      };
      yield { length: slots.length, columns };
    }
  }
}

/** Goes through a store's entries in order of key group, a chunk's worth at a time. */
class EntryPicker {
  slots = new Int32Array(0);
  positions = new Int32Array(0);
  groups = new Int32Array(0);
  private index = 0;
  private position = 0;
  private group = 0;

  constructor(
    private readonly store: KeyedStore,
    private readonly order: SlotOrder,
    private readonly table: KeyTable,
  ) {}

  pick(): boolean {
    const { store, order } = this;
    const [slots, positions, groups] = [
      new Int32Array(CHUNK_ROWS),
      new Int32Array(CHUNK_ROWS),
      new Int32Array(CHUNK_ROWS),
    ];
    let length = 0;
    let bytes = 0;
    while (this.index < order.slots.length && length < CHUNK_ROWS && bytes < CHUNK_BYTES) {
      const slot = order.slots[this.index]!;
      if (this.position === 0 && this.index % 256 === 0)
        this.prefetch(order.slots.subarray(this.index, this.index + 256));
      const count = store.count(slot);
      if (this.position < count) {
        while (this.index >= order.ends[this.group]!) this.group++;
        slots[length] = slot;
        positions[length] = this.position;
        groups[length++] = this.group;
        bytes += this.table.keySize(slot) + store.weigh(slot, this.position++);
      }
      if (this.position === count) {
        this.position = 0;
        this.index++;
      }
    }
    [this.slots, this.positions, this.groups] = [
      slots.subarray(0, length),
      positions.subarray(0, length),
      groups.subarray(0, length),
    ];
    return length > 0;
  }

  private prefetch(slots: Int32Array): void {
    let sum = this.store.prefetch(slots, slots.length) & 1;
    for (let index = 0; index < slots.length; index++) sum += this.table.keySize(slots[index]!);
    this.table.touched = sum & 1;
  }
}
