import { type Batch, bytesOf, type Column } from '../../core/columns/column.ts';
import type { ListState } from '../../core/state/handles.ts';
import { MAX_TIME } from '../../core/time.ts';
import { BlockStore } from './block-store.ts';
import type { KeyedStore } from './store.ts';

export class ListStore extends BlockStore implements KeyedStore, ListState<unknown> {
  get(): unknown[] {
    const slot = this.scope.currentSlot();
    const start = this.rowOf(slot, 0);
    const end = start + this.count(slot);
    const values = [];
    if (this.expiry === undefined) {
      for (let row = start; row < end; row++) values.push(this.rows.read(row));
      return values;
    }
    for (let row = start; row < end; row++) {
      if (!this.isExpired(row)) values.push(this.readLive(row));
      else if (this.expiry.ttl.returnExpired) values.push(this.rows.read(row));
    }
    this.expire(slot);
    return values;
  }

  add(value: unknown): void {
    const slot = this.scope.currentSlot();
    this.assertFits(value);
    const row = this.append(slot);
    this.rows.write(row, value);
    this.stamp(row);
  }

  addAll(values: Iterable<unknown>): void {
    const slot = this.scope.currentSlot();
    this.writeFrom(slot, this.count(slot), values, undefined);
  }

  update(values: Iterable<unknown>): void {
    const slot = this.scope.currentSlot();
    this.writeFrom(slot, 0, values, this.expiry && this.newestStamp(slot));
  }

  columns(slots: Int32Array, positions: Int32Array): Record<string, Column> {
    return {
      position: { length: positions.length, values: bytesOf(positions.slice()) },
      ...this.valueColumns(this.rowsAt(slots, positions)),
    };
  }

  load(slots: Int32Array, batch: Batch): void {
    this.loadRows(slots, batch);
  }

  /** Checks every value before it changes anything. */
  private writeFrom(
    slot: number,
    position: number,
    iterable: Iterable<unknown>,
    previousStamp: number | undefined,
  ): void {
    const values = Array.isArray(iterable) ? iterable : [...iterable];
    for (let index = 0; index < values.length; index++) this.assertFits(values[index]);
    this.resize(slot, position + values.length);
    const start = this.rowOf(slot, position);
    for (let index = 0; index < values.length; index++) {
      this.rows.write(start + index, values[index]);
      this.stamp(start + index, previousStamp);
    }
  }

  private newestStamp(slot: number): number {
    let newest = -MAX_TIME;
    for (let position = 0; position < this.count(slot); position++)
      newest = Math.max(newest, this.stampOf(this.rowOf(slot, position)));
    return newest;
  }
}
