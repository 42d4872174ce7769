import type { Batch, Column } from '../../core/columns/column.ts';
import type { Type } from '../../core/schema/types.ts';
import type { Fold } from '../../core/state/fold.ts';
import { Accumulators } from './accumulators.ts';
import { BlockStore } from './block-store.ts';
import type { Scope } from './scope.ts';
import type { KeyedStore, State } from './store.ts';

// The first cells of each row.
export const START = 0;
export const END = 1;

/** For each key, spans of time in order of their start, each with some content. Methods act on the current key. */
export abstract class WindowStore extends BlockStore implements KeyedStore {
  constructor(state: State, scope: Scope, live: Type | undefined) {
    super(state, scope, { ownCells: 2, live });
  }

  abstract columns(slots: Int32Array, positions: Int32Array): Record<string, Column>;
  abstract load(slots: Int32Array, batch: Batch): void;
  /** `content`, or nothing if `isNew`, with a record added. The store is free to keep the record. */
  protected abstract withRecord(content: unknown, isNew: boolean, record: unknown): unknown;
  protected abstract merged(earlier: unknown, later: unknown): unknown;
  /** Content that its reader may keep and change. */
  protected abstract detach(content: unknown): unknown;

  get length(): number {
    return this.lengthOf(this.scope.slot);
  }

  startAt(index: number): number {
    return this.boundOf(this.rowOf(this.scope.slot, index), START);
  }

  endAt(index: number): number {
    return this.boundOf(this.rowOf(this.scope.slot, index), END);
  }

  /** The index of the first span that starts at `time` or later. */
  indexFrom(time: number): number {
    let high = this.length;
    // Most records belong to the last span, or come after it.
    if (high === 0 || this.startAt(high - 1) < time) return high;
    if (this.startAt(--high) === time) return high;
    let low = 0;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.startAt(middle) < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Adds a record to the span with these bounds. Says whether the span is new. */
  add(start: number, end: number, record: unknown): boolean {
    const index = this.indexFrom(start);
    const isNew = index === this.length || this.startAt(index) !== start;
    this.unite(index, isNew ? index : index + 1, start, end, record);
    return isNew;
  }

  /** Adds a record to the last span if that holds `time`, as it does for most records. Says whether it did. */
  addToLast(time: number, record: unknown): boolean {
    const { rows } = this;
    const { slot } = this.scope;
    const length = this.lengthOf(slot);
    const row = this.rowOf(slot, length - 1);
    const at = row * rows.width;
    if (length === 0 || time < rows.numbers[at + START]! || time >= rows.numbers[at + END]!) return false;
    this.marks.set(slot);
    rows.write(row, this.withRecord(rows.read(row), false, record));
    return true;
  }

  /** Replaces the spans from `first` up to `last`, of which there may be none, with one that holds `record` too. */
  unite(first: number, last: number, start: number, end: number, record: unknown): void {
    const { slot } = this.scope;
    const { rows } = this;
    this.marks.set(slot);
    let content = first < last ? rows.read(this.rowOf(slot, first)) : undefined;
    for (let index = first + 1; index < last; index++)
      content = this.merged(content, rows.read(this.rowOf(slot, index)));
    content = this.withRecord(content, first === last, record);
    if (last > first + 1) this.removeRows(slot, first + 1, last - first - 1);
    this.setRow(first < last ? this.rowOf(slot, first) : this.insertRow(slot, first), start, end, content);
  }

  /** The merged content of the spans from `first` up to `last`, of which there is at least one. */
  read(first: number, last: number): unknown {
    const contentAt = (index: number) => this.detach(this.rows.read(this.rowOf(this.scope.slot, index)));
    let content = contentAt(first);
    for (let index = first + 1; index < last; index++) content = this.merged(content, contentAt(index));
    return content;
  }

  removeFirst(count: number): void {
    if (count > 0) this.removeRows(this.scope.slot, 0, count);
  }

  protected boundOf(row: number, bound: typeof START | typeof END): number {
    return this.rows.numbers[row * this.rows.width + bound]!;
  }

  protected setRow(row: number, start: number, end: number, content: unknown): void {
    const { numbers, width } = this.rows;
    numbers[row * width + START] = start;
    numbers[row * width + END] = end;
    this.rows.write(row, content);
  }

  protected boundColumns(rows: Int32Array): Record<string, Column> {
    return {
      window_start: this.rows.layout.cell(START, 'date').gather(rows),
      window_end: this.rows.layout.cell(END, 'date').gather(rows),
    };
  }
}

/** Each span holds an accumulator. */
export class WindowFoldStore extends WindowStore {
  readonly verify: ((slot: number) => void) | undefined;
  private readonly fold: Fold;
  private readonly accumulators: Accumulators;

  constructor(state: State, scope: Scope) {
    const accumulators = new Accumulators(state);
    super(state, scope, accumulators.isLive ? state.valueType : undefined);
    this.fold = state.fold!;
    this.accumulators = accumulators;
    if (!accumulators.isLive) return;
    this.verify = (slot) => {
      for (let index = 0; index < this.length; index++) this.assertFits(this.rows.read(this.rowOf(slot, index)));
    };
  }

  columns(slots: Int32Array, positions: Int32Array): Record<string, Column> {
    const rows = this.rowsAt(slots, positions);
    return { ...this.boundColumns(rows), ...this.valueColumns(rows) };
  }

  load(slots: Int32Array, batch: Batch): void {
    const rows = this.loadRows(slots, batch);
    this.rows.layout.cell(START, 'date').scatter(rows, batch.columns.window_start!);
    this.rows.layout.cell(END, 'date').scatter(rows, batch.columns.window_end!);
  }

  protected withRecord(content: unknown, isNew: boolean, record: unknown): unknown {
    const accumulator = isNew ? this.fold.begin(record) : this.fold.add(content, record);
    this.accumulators.admit(accumulator);
    return accumulator;
  }

  protected merged(earlier: unknown, later: unknown): unknown {
    const accumulator = this.fold.merge!(earlier, later);
    this.accumulators.admit(accumulator);
    return accumulator;
  }

  protected detach(content: unknown): unknown {
    return this.accumulators.detach(content);
  }
}
