import { type KeyCodec, keyCodec } from '../../core/keys/key-codec.ts';
import { KeyTable, type SlotOwner } from '../../core/keys/key-table.ts';
import type { KeyList } from '../../core/keys/words.ts';
import { type Chunk, type StateDraft, total } from '../../core/savepoint/model.ts';
import type { Type } from '../../core/schema/types.ts';
import { AggregatingStore } from './aggregating-store.ts';
import { KeyedBatcher } from './keyed-batcher.ts';
import { ListStore } from './list-store.ts';
import { MapStore } from './map-store.ts';
import { NO_SLOT, type Scope } from './scope.ts';
import type { KeyedStore, State, StateSize } from './store.ts';
import { TimerStore } from './timer-store.ts';
import { ValueStore } from './value-store.ts';
import { WindowListStore } from './window-list-store.ts';
import { WindowFoldStore } from './window-store.ts';

function storeFor(state: State, scope: Scope): KeyedStore {
  if (state.windowed)
    return state.kind === 'list' ? new WindowListStore(state, scope) : new WindowFoldStore(state, scope);
  if (state.fold) return new AggregatingStore(state, scope);
  if (state.kind === 'value') return new ValueStore(state, scope);
  return state.kind === 'list' ? new ListStore(state, scope) : new MapStore(state, scope);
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
    states: readonly State[],
    private readonly maxParallelism: number,
    private readonly scope: Scope,
  ) {
    this.keys = keyCodec(keyType);
    this.stores = states.map((info) => (info.kind === 'timers' ? this.timers : storeFor(info, scope)));
    this.expiring = this.stores.filter((store) => store.info.ttl);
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

  /** Visits every key that has state or a timer, with the scope on that key. */
  forEachKey(visit: (slot: number) => void): void {
    const { scope, table } = this;
    for (let slot = 0; slot < table.slotCount; slot++) {
      if (table.starts[slot] === 0 || !this.isInUse(slot)) continue;
      scope.slot = slot;
      visit(slot);
    }
    scope.slot = NO_SLOT;
  }

  /** Goes through every key, so it takes time. */
  measure(store: KeyedStore): StateSize {
    let rows = 0;
    let bytes = 0;
    for (let slot = 0; slot < this.table.slotCount; slot++) {
      const count = store.count(slot);
      rows += count;
      if (count > 0) bytes += 4 * this.table.wordCount(slot);
      for (let position = 0; position < count; position++) bytes += store.weigh(slot, position);
    }
    return { rows, bytes };
  }

  /** Looks at about `effort` entries, going round the keys, and removes those that have expired. */
  sweep(effort: number): void {
    if (this.expiring.length === 0) return;
    const { slotCount } = this.table;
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
    this.sweepCredit = 0;
    this.sweep(Infinity);
    for (const store of this.stores) if (store.verify) this.forEachKey((slot) => store.verify!(slot));
    const batcher = new KeyedBatcher(this.table, this.keys, this.maxParallelism);
    return this.stores.map((store) => ({
      ...store.info,
      batches: store !== this.timers || this.timers.size > 0 ? batcher.batches(store) : [],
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
