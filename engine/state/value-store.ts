import type { Batch, Column } from '../../core/columns/column.ts';
import type { Packer } from '../../core/packing/packer.ts';
import type { Unpacker } from '../../core/packing/unpacker.ts';
import type { StateInfo } from '../../core/savepoint/model.ts';
import { mayBeNull } from '../../core/schema/types.ts';
import type { ValueState } from '../../core/state/handles.ts';
import { grown } from './marks.ts';
import type { RowOptions } from './row-layout.ts';
import type { Scope } from './scope.ts';
import { type KeyedStore, RowStore } from './store.ts';

/** A slot's row has the slot's own number. */
export class ValueStore extends RowStore implements KeyedStore, ValueState<unknown> {
  private readonly storesNull: boolean;
  /** 1 for each slot that has a value. */
  private counts = new Uint8Array(0);

  constructor(info: StateInfo, scope: Scope, options?: RowOptions) {
    super(info, scope, options);
    this.storesNull = mayBeNull(info.valueType);
  }

  value(): unknown {
    const slot = this.scope.currentSlot();
    if (this.counts[slot] === 0) return undefined;
    return this.expiry === undefined ? this.rows.read(slot) : this.readExpiring(slot);
  }

  update(value: unknown): void {
    const slot = this.scope.currentSlot();
    if (value === undefined || (value === null && !this.storesNull)) {
      this.forget(slot);
      return;
    }
    this.assertFits(value);
    this.write(slot, value);
  }

  clear(): void {
    this.forget(this.scope.currentSlot());
  }

  grow(slotCapacity: number): void {
    this.rows.grow(slotCapacity);
    this.counts = grown(this.counts, slotCapacity);
  }

  count(slot: number): number {
    return this.counts[slot]!;
  }

  prefetch(slots: Int32Array, length: number): number {
    const { counts } = this;
    let sum = this.rows.layout.prefetch(slots, length);
    for (let index = 0; index < length; index++) sum ^= counts[slots[index]!]!;
    return sum;
  }

  expire(slot: number): void {
    if (this.count(slot) !== 0 && this.isExpired(slot)) this.forget(slot);
  }

  columns(slots: Int32Array): Record<string, Column> {
    return this.valueColumns(slots);
  }

  load(slots: Int32Array, batch: Batch): void {
    this.loadValues(slots, batch);
    for (let index = 0; index < slots.length; index++) {
      this.counts[slots[index]!] = 1;
      this.marks.set(slots[index]!);
    }
  }

  pack(slot: number, out: Packer): void {
    this.rows.pack(slot, 1, out);
  }

  unpack(slot: number, from: Unpacker): void {
    this.rows.unpack(slot, 1, from);
    this.counts[slot] = 1;
  }

  forget(slot: number): void {
    if (this.counts[slot] === 0) return;
    this.counts[slot] = 0;
    this.rows.release(slot, 1);
    this.marks.set(slot);
  }

  protected rowOf(slot: number): number {
    return slot;
  }

  protected write(slot: number, value: unknown): void {
    this.rows.write(slot, value);
    if (this.expiry !== undefined) this.stamp(slot, this.count(slot) === 0 ? undefined : this.stampOf(slot));
    this.counts[slot] = 1;
    this.marks.set(slot);
  }

  private readExpiring(slot: number): unknown {
    if (!this.isExpired(slot)) return this.readLive(slot);
    const last = this.readExpired(slot);
    this.forget(slot);
    return last;
  }
}
