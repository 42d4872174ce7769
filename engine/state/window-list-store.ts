import { columnCodec } from '../../core/columns/codec.ts';
import { type Batch, bytesOf, type Column } from '../../core/columns/column.ts';
import { columnToNumbers } from '../../core/columns/numbers.ts';
import { weigh } from '../../core/savepoint/tables.ts';
import { type Copy, compileCopy } from '../../core/schema/copy.ts';
import type { Scope } from './scope.ts';
import type { State } from './store.ts';
import { START, WindowStore } from './window-store.ts';

/** Each span holds an array of records. In a savepoint each record is a row. */
export class WindowListStore extends WindowStore {
  private readonly copy: Copy;
  /** The span that `locate` last found, and how many of its key's records come before it. */
  private readonly found = { slot: -1, index: 0, before: 0 };

  constructor(state: State, scope: Scope) {
    super(state, scope, { kind: 'array', element: state.valueType });
    this.copy = compileCopy(state.valueType);
  }

  override count(slot: number): number {
    let count = 0;
    for (let index = 0; index < this.lengthOf(slot); index++) count += this.recordsAt(slot, index).length;
    return count;
  }

  override weigh(slot: number, position: number): number {
    const { index, before } = this.locate(slot, position);
    return 16 + weigh(this.recordsAt(slot, index)[position - before]);
  }

  columns(slots: Int32Array, positions: Int32Array): Record<string, Column> {
    const [rows, places] = [new Int32Array(slots.length), new Int32Array(slots.length)];
    const records = Array.from(slots, (slot, entry) => {
      const { index, before } = this.locate(slot, positions[entry]!);
      rows[entry] = this.rowOf(slot, index);
      return this.recordsAt(slot, index)[(places[entry] = positions[entry]! - before)];
    });
    return {
      ...this.boundColumns(rows),
      position: { length: places.length, values: bytesOf(places) },
      value: columnCodec(this.info.valueType).encode(records),
    };
  }

  load(slots: Int32Array, { columns }: Batch): void {
    const [starts, ends] = [
      columnToNumbers('date', columns.window_start!),
      columnToNumbers('date', columns.window_end!),
    ];
    const records = columnCodec(this.info.valueType).decode(columns.value!);
    slots.forEach((slot, entry) => {
      const last = this.lengthOf(slot) - 1;
      const record = this.copy(records[entry]);
      if (last >= 0 && this.boundOf(this.rowOf(slot, last), START) === starts[entry])
        this.recordsAt(slot, last).push(record);
      else this.setRow(this.append(slot), starts[entry]!, ends[entry]!, [record]);
      this.marks.set(slot);
    });
  }

  protected withRecord(records: unknown[], isNew: boolean, record: unknown): unknown[] {
    this.assertFits(record);
    if (isNew) return [record];
    records.push(record);
    return records;
  }

  protected merged(earlier: unknown[], later: unknown[]): unknown[] {
    for (const record of later) earlier.push(record);
    return earlier;
  }

  protected detach(records: unknown[]): unknown[] {
    return records.map((record) => this.copy(record));
  }

  private recordsAt(slot: number, index: number): unknown[] {
    return this.rows.read(this.rowOf(slot, index)) as unknown[];
  }

  /** A key's records are asked for in order, from the first, so the search goes on from the last one found. */
  private locate(slot: number, position: number): { index: number; before: number } {
    const { found } = this;
    if (found.slot !== slot || position === 0 || position < found.before)
      Object.assign(found, { slot, index: 0, before: 0 });
    for (
      let length: number;
      position >= found.before + (length = this.recordsAt(slot, found.index).length);
      found.index++
    ) {
      found.before += length;
    }
    return found;
  }
}
