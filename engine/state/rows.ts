// Values of one type, by row. A value is taken apart: its numbers, booleans and dates go into cells of one
// Float64Array, which the garbage collector never visits, and the rest into references. Reading builds a new value,
// so state has value semantics at the price of one young object.
import { Code, property } from '../../core/codegen.ts';
import { columnCodec } from '../../core/columns/codec.ts';
import { bytesOf, type Column, viewOf } from '../../core/columns/column.ts';
import { columnToNumbers, isNumeric, type NumericKind, numbersToColumn } from '../../core/columns/numbers.ts';
import type { Packer } from '../../core/packing/packer.ts';
import type { Unpacker } from '../../core/packing/unpacker.ts';
import { weigh } from '../../core/savepoint/tables.ts';
import { copyCode, objectCode, plainForm } from '../../core/schema/copy.ts';
import { childrenOf, type MaybeType, type Type } from '../../core/schema/types.ts';
import { grown } from './marks.ts';
import { RefColumn } from './ref-column.ts';

/** One part of the type. Its code sees `numbers` from `at`, `halves` from twice that, and `refs` from `refAt`. */
interface Part {
  read(code: Code): string;
  write(code: Code, value: string): string;
  /** Absent where the part reaches a column by way of JavaScript values. */
  readonly direct?: ColumnAccess;
}

interface ColumnAccess {
  gather(rows: Int32Array): Column;
  scatter(rows: Int32Array, column: Column): void;
}

export interface RowLayout {
  /** Cells and references at the start of each row that the owner keeps for itself. */
  readonly ownCells?: number;
  readonly ownRefs?: number;
  /** Keeps the very value that is written, which has this type, and gives the same one back. */
  readonly live?: Type;
}

export class Rows {
  numbers = new Float64Array(0);
  /** The same memory. Two 32-bit integers or booleans share a cell. */
  halves = new Int32Array(0);
  readonly refs = new RefColumn();
  /** Cells and references in each row. The first of each are the owner's own. */
  width: number;
  refWidth: number;
  capacity = 0;
  private spareHalf: number | undefined;
  /** For each reference that may hold a class of the job's own. */
  private readonly plainForms: ReturnType<typeof plainForm>[] = [];

  readonly read: (row: number) => unknown;
  /** The value must fit the type. */
  readonly write: (row: number, value: unknown) => void;
  readonly values: ColumnAccess;

  constructor(type: Type, { ownCells = 0, ownRefs = 0, live }: RowLayout) {
    this.width = ownCells;
    this.refWidth = ownRefs;
    const root = live ? this.refPart(live, (_, value) => value) : this.layOut(type);
    [this.read, this.write] = this.compile(root);
    this.values = this.accessTo(root, type);
  }

  grow(capacity: number): void {
    this.halves = grown(this.halves, 2 * capacity * this.width);
    this.numbers = new Float64Array(this.halves.buffer);
    this.capacity = capacity;
  }

  /** The two ranges may overlap. */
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
      refs.set(to * refWidth + index, refs.get(from * refWidth + index));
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
      const [value, form] = [refs.get(first * refWidth + index), this.plainForms[index % refWidth]];
      out.pack(form && value !== undefined ? form.encode(value) : value);
    }
  }

  unpack(first: number, count: number, from: Unpacker): void {
    const { halves, refs, refWidth, width } = this;
    for (let half = 2 * first * width; half < 2 * (first + count) * width; half++) halves[half] = from.next();
    for (let index = 0; index < count * refWidth; index++) {
      const [value, form] = [from.unpack(), this.plainForms[index % refWidth]];
      refs.set(first * refWidth + index, form && value !== undefined ? form.decode(value) : value);
    }
  }

  weigh(row: number): number {
    let bytes = 8 * this.width;
    for (let index = 0; index < this.refWidth; index++) bytes += weigh(this.refs.get(row * this.refWidth + index));
    return bytes;
  }

  /** One cell of each row, as a column. */
  cell(cell: number, kind: NumericKind): ColumnAccess {
    return {
      gather: (rows) => numbersToColumn(kind, gatherCells(this.numbers, this.width, cell, rows)),
      scatter: (rows, column) => scatterCells(this.numbers, this.width, cell, rows, columnToNumbers(kind, column)),
    };
  }

  private layOut(type: Type): Part {
    if (isNumeric(type)) return this.numberPart(type.kind);
    if (!type.codec && (type.kind === 'object' || type.kind === 'tuple')) return this.structPart(type);
    if (!type.codec && type.kind === 'maybe') return this.maybePart(type);
    return this.refPart(type, (code, value) => copyCode(code, type, value));
  }

  private refPart(type: Type, copy: (code: Code, value: string) => string): Part {
    this.plainForms[this.refWidth] = plainForm(type);
    const at = `refAt + ${this.refWidth++}`;
    return {
      read: (code) => `((value) => ${copy(code, 'value')})(refs.get(${at}))`,
      write: (code, value) => `refs.set(${at}, ${copy(code, value)});`,
    };
  }

  private numberPart(kind: NumericKind): Part {
    if (kind === 'int32' || kind === 'boolean') return this.halfPart(kind);
    const index = this.width++;
    const cell = `numbers[at + ${index}]`;
    return {
      read: () => (kind === 'date' ? `new Date(${cell})` : cell),
      // Adding 0 turns the integer -0 into 0.
      write: (_, value) =>
        `${cell} = ${kind === 'date' ? `${value}.getTime()` : kind === 'float64' ? value : `${value} + 0`};`,
      direct: this.cell(index, kind),
    };
  }

  private halfPart(kind: 'int32' | 'boolean'): Part {
    const index = this.takeHalf();
    const half = `halves[2 * at + ${index}]`;
    const direct: ColumnAccess = {
      gather: (rows) => ({
        length: rows.length,
        values: bytesOf(gatherHalves(this.halves, 2 * this.width, index, rows)),
      }),
      scatter: (rows, { values }) =>
        scatterHalves(this.halves, 2 * this.width, index, rows, viewOf(Int32Array, values!)),
    };
    return kind === 'int32'
      ? { read: () => half, write: (_, value) => `${half} = ${value};`, direct }
      : { read: () => `(${half} !== 0)`, write: (_, value) => `${half} = ${value} ? 1 : 0;` };
  }

  private takeHalf(): number {
    const spare = this.spareHalf;
    this.spareHalf = spare === undefined ? 2 * this.width + 1 : undefined;
    return spare ?? 2 * this.width++;
  }

  private structPart(type: Type): Part {
    const types = childrenOf(type);
    const parts = types.map((each) => this.layOut(each));
    const fieldOf = (value: string, index: number) =>
      type.kind === 'object' ? property(value, type.fields[index]!.name) : `${value}[${index}]`;
    let accesses: ColumnAccess[] | undefined; // made once the row's width is known
    const fields = () => (accesses ??= parts.map((part, index) => this.accessTo(part, types[index]!)));
    return {
      read: (code) =>
        type.kind === 'object'
          ? objectCode(code, type.fields, (_, index) => parts[index]!.read(code))
          : `[${parts.map((part) => part.read(code))}]`,
      write: (code, value) => parts.map((part, index) => part.write(code, fieldOf(value, index))).join('\n'),
      direct: {
        gather: (rows) => ({ length: rows.length, children: fields().map((field) => field.gather(rows)) }),
        scatter(rows, column) {
          for (const [index, field] of fields().entries()) field.scatter(rows, column.children![index]!);
        },
      },
    };
  }

  /** Half a cell says 0 for undefined, 1 for null and 2 for a value. */
  private maybePart(type: MaybeType): Part {
    const flag = `halves[2 * at + ${this.takeHalf()}]`;
    const firstRef = this.refWidth;
    const inner = this.layOut(type.inner);
    const release = Array.from(
      { length: this.refWidth - firstRef },
      (_, index) => `refs.set(refAt + ${firstRef + index}, undefined);`,
    );
    return {
      read: (code) => `(${flag} === 2 ? ${inner.read(code)} : ${flag} === 1 ? null : undefined)`,
      write: (code, value) => `
        if (${value} == null) { ${flag} = ${value} === null ? 1 : 0; ${release.join(' ')} }
        else { ${flag} = 2; ${inner.write(code, value)} }`,
    };
  }

  private compile(part: Part): [Rows['read'], Rows['write']] {
    const code = new Code();
    const prelude = `const { numbers, halves, refs } = ${code.ref(this)}, at = row * ${this.width}, refAt = row * ${this.refWidth};`;
    return code.compile(`[
      (row) => { ${prelude} return ${part.read(code)}; },
      (row, value) => { ${prelude} ${part.write(code, 'value')} },
    ]`);
  }

  private accessTo(part: Part, type: Type): ColumnAccess {
    if (part.direct) return part.direct;
    const [read, write] = this.compile(part);
    const codec = columnCodec(type);
    return {
      gather: (rows) => codec.encode(Array.from(rows, read)),
      scatter(rows, column) {
        const values = codec.decode(column);
        for (let index = 0; index < rows.length; index++) write(rows[index]!, values[index]);
      },
    };
  }
}

// These come in pairs because a loop that meets only one kind of array is several times faster.

function gatherHalves(halves: Int32Array, width: number, half: number, rows: Int32Array): Int32Array {
  const values = new Int32Array(rows.length);
  for (let index = 0; index < rows.length; index++) values[index] = halves[rows[index]! * width + half]!;
  return values;
}

function scatterHalves(halves: Int32Array, width: number, half: number, rows: Int32Array, values: Int32Array): void {
  for (let index = 0; index < rows.length; index++) halves[rows[index]! * width + half] = values[index]!;
}

function gatherCells(numbers: Float64Array, width: number, cell: number, rows: Int32Array): Float64Array {
  const values = new Float64Array(rows.length);
  for (let index = 0; index < rows.length; index++) values[index] = numbers[rows[index]! * width + cell]!;
  return values;
}

function scatterCells(
  numbers: Float64Array,
  width: number,
  cell: number,
  rows: Int32Array,
  values: Float64Array,
): void {
  for (let index = 0; index < rows.length; index++) numbers[rows[index]! * width + cell] = values[index]!;
}
