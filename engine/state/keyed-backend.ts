import { type KeyCodec, keyCodec } from '../../core/keys/key-codec.ts';
import { KeyTable, type SlotOwner } from '../../core/keys/key-table.ts';
import type { KeyList } from '../../core/keys/words.ts';
import { type Chunk, type StateDraft, type StateInfo, total } from '../../core/savepoint/model.ts';
import type { Type } from '../../core/schema/types.ts';
import { KeyedBatcher } from './keyed-batcher.ts';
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
    const batcher = new KeyedBatcher(this.table, this.keys, this.maxParallelism);
    const hasTimers = this.timers.event.size + this.timers.processing.size > 0;
    return this.stores.map((store) => ({
      ...store.info,
      batches: store !== this.timers || hasTimers ? batcher.batches(store) : [],
    }));
  }

  isInUse(slot: number): boolean {
    for (const store of this.stores) if (store.count(slot) > 0) return true;
    return false;
  }

  grow(capacity: number): void {
    for (const store of this.stores) store.grow(capacity);
  }
}
