import type { Batch, Column } from '../../core/columns/column.ts';
import type { Packer } from '../../core/packing/packer.ts';
import type { Unpacker } from '../../core/packing/unpacker.ts';
import type { StateInfo } from '../../core/savepoint/model.ts';
import { compileAssert } from '../../core/schema/check.ts';
import type { StateDescriptor } from '../../core/state/descriptors.ts';
import { Marks } from './marks.ts';
import type { RowOptions } from './row-layout.ts';
import { Rows } from './rows.ts';
import { Expiry, type Scope } from './scope.ts';

/** A state as an operator declares it. */
export interface State extends StateDescriptor {
  readonly name: string;
}

/** One keyed state of one operator, as its backend sees it: some entries for each slot. */
export interface KeyedStore {
  readonly info: StateInfo;
  readonly marks: Marks;
  readonly expiry?: Expiry | undefined;
  grow(slotCapacity: number): void;
  count(slot: number): number;
  /** Loads what the slots will need into the processor's cache. The result only keeps the loads alive. */
  prefetch(slots: Int32Array, length: number): number;
  /** Removes the slot's expired entries. */
  expire(slot: number): void;
  /** Checks what was not checked when it was written. */
  readonly verify?: (slot: number) => void;
  /** Roughly an entry's bytes. */
  weigh(slot: number, position: number): number;
  /** The columns for some entries, without those of the key. */
  columns(slots: Int32Array, positions: Int32Array): Record<string, Column>;
  /** Adds the rows of a batch, each under its slot. */
  load(slots: Int32Array, batch: Batch): void;
  /** Writes the entries of a slot that has some. */
  pack(slot: number, out: Packer): void;
  /** Reads them into an empty slot. */
  unpack(slot: number, from: Unpacker): void;
  /** Empties a slot. */
  forget(slot: number): void;
}

export function assertFor({ valueType, name }: StateInfo): (value: unknown) => void {
  return compileAssert(valueType, `state "${name}"`);
}

/** Under a TTL, the first cell of each row. */
const STAMP = 0;

/** What value, list and map state share: checked values in rows, each with a stamp if there is a TTL. */
export abstract class RowStore {
  readonly marks = new Marks();
  protected readonly rows: Rows;
  readonly expiry: Expiry | undefined;
  protected readonly assertFits: (value: unknown) => void;
  /** The first of the cells that a subclass asked for. */
  protected readonly ownCell: number;

  constructor(
    readonly info: StateInfo,
    protected readonly scope: Scope,
    options: RowOptions = {},
  ) {
    this.ownCell = info.ttl ? 1 : 0;
    this.rows = new Rows(info.valueType, { ...options, ownCells: this.ownCell + (options.ownCells ?? 0) });
    this.expiry = info.ttl && new Expiry(info.ttl, scope);
    this.assertFits = assertFor(info);
  }

  protected abstract rowOf(slot: number, position: number): number;

  weigh(slot: number, position: number): number {
    return this.rows.weigh(this.rowOf(slot, position));
  }

  protected stampOf(row: number): number {
    return this.rows.numbers[row * this.rows.width + STAMP]!;
  }

  protected isExpired(row: number): boolean {
    return this.expiry?.hasPassed(this.stampOf(row)) === true;
  }

  /** Stamps a row as touched now. `previous` is its stamp so far, if it had one. */
  protected stamp(row: number, previous?: number): void {
    if (this.expiry !== undefined) this.rows.numbers[row * this.rows.width + STAMP] = this.expiry.stamp(previous);
  }

  /** Reads a live row, which may count as a touch. */
  protected readLive(row: number): unknown {
    if (this.expiry?.ttl.refreshOnRead) {
      this.stamp(row, this.stampOf(row));
      this.marks.set(this.scope.slot);
    }
    return this.rows.read(row);
  }

  /** What a read gives for a row that has expired and is about to be removed. */
  protected readExpired(row: number): unknown {
    return this.expiry!.ttl.returnExpired ? this.rows.read(row) : undefined;
  }

  protected valueColumns(rows: Int32Array): Record<string, Column> {
    const value = this.rows.layout.values.gather(rows);
    return this.expiry ? { value, last_access: this.rows.layout.cell(STAMP, 'date').gather(rows) } : { value };
  }

  protected loadValues(rows: Int32Array, { columns }: Batch): void {
    this.rows.layout.values.scatter(rows, columns.value!);
    if (this.expiry) this.rows.layout.cell(STAMP, 'date').scatter(rows, columns.last_access!);
  }
}
