// Values of one type, by row. Reading builds a new value, so state has value semantics at the price of one young object.
import type { Packer } from '../../core/packing/packer.ts';
import type { Unpacker } from '../../core/packing/unpacker.ts';
import { weigh } from '../../core/savepoint/tables.ts';
import type { Type } from '../../core/schema/types.ts';
import { grown } from './marks.ts';
import { RefColumn } from './ref-column.ts';
import { RowLayout, type RowMemory, type RowOptions } from './row-layout.ts';

export class Rows implements RowMemory {
  numbers = new Float64Array(0);
  halves = new Int32Array(0);
  readonly refs = new RefColumn();
  capacity = 0;
  readonly layout: RowLayout;
  /** Cells and references in each row. The first of each are the owner's own. */
  readonly width: number;
  readonly refWidth: number;
  readonly read: RowLayout['read'];
  readonly write: RowLayout['write'];

  constructor(type: Type, options: RowOptions) {
    const layout = (this.layout = new RowLayout(this, type, options));
    [this.width, this.refWidth, this.read, this.write] = [layout.width, layout.refWidth, layout.read, layout.write];
  }

  grow(capacity: number): void {
    this.halves = grown(this.halves, 2 * capacity * this.width);
    this.numbers = new Float64Array(this.halves.buffer);
    this.capacity = capacity;
  }

  /** The two ranges may overlap. What the rows refer to moves with them, so no two rows ever share it. */
  move(from: number, to: number, count: number): void {
    const { halves, refs, refWidth } = this;
    const width = 2 * this.width; // by halves, as two integers may look like a NaN, whose bits a copy need not keep
    if (count * width > 64 || (from < to && to < from + count)) {
      halves.copyWithin(to * width, from * width, (from + count) * width);
    } else {
      for (let index = 0; index < count * width; index++) halves[to * width + index] = halves[from * width + index]!;
    }
    for (let step = 0; step < count * refWidth; step++) {
      const index = to < from ? step : count * refWidth - 1 - step;
      const value = refs.get(from * refWidth + index);
      refs.set(from * refWidth + index, undefined);
      refs.set(to * refWidth + index, value);
    }
  }

  /** Lets go of what the rows refer to. */
  release(row: number, count: number): void {
    const { refs, refWidth } = this;
    for (let index = 0; index < count * refWidth; index++) refs.set(row * refWidth + index, undefined);
  }

  pack(first: number, count: number, out: Packer): void {
    const { refs, refWidth, width } = this;
    out.append(this.halves, 2 * first * width, 2 * count * width);
    for (let index = 0; index < count * refWidth; index++) {
      const [value, form] = [refs.get(first * refWidth + index), this.layout.plainForms[index % refWidth]];
      out.pack(form && value !== undefined ? form.encode(value) : value);
    }
  }

  unpack(first: number, count: number, from: Unpacker): void {
    const { halves, refs, refWidth, width } = this;
    for (let half = 2 * first * width; half < 2 * (first + count) * width; half++) halves[half] = from.next();
    for (let index = 0; index < count * refWidth; index++) {
      const [value, form] = [from.unpack(), this.layout.plainForms[index % refWidth]];
      refs.set(first * refWidth + index, form && value !== undefined ? form.decode(value) : value);
    }
  }

  weigh(row: number): number {
    let bytes = 8 * this.width;
    for (let index = 0; index < this.refWidth; index++) bytes += weigh(this.refs.get(row * this.refWidth + index));
    return bytes;
  }
}
