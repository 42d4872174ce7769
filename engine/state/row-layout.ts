// How a value lies in a row. It is taken apart: its numbers, booleans and dates go into cells of one Float64Array,
// which the garbage collector never visits, and the rest into references.
import { Code, property } from '../../core/codegen.ts';
import { columnCodec } from '../../core/columns/codec.ts';
import { bytesOf, type Column, viewOf } from '../../core/columns/column.ts';
import { columnToNumbers, isNumeric, type NumericKind, numbersToColumn } from '../../core/columns/numbers.ts';
import { copyCode, objectCode, plainForm, recopyCode } from '../../core/schema/copy.ts';
import { childrenOf, type MaybeType, type Type } from '../../core/schema/types.ts';
import { type ArrayType, INLINE_ELEMENTS, isInlineArray } from '../../core/state/inline-arrays.ts';
import type { RefColumn } from './ref-column.ts';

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

export interface RowOptions {
  /** Cells and references at the start of each row that the owner keeps for itself. */
  readonly ownCells?: number;
  readonly ownRefs?: number;
  /** Keeps the very value that is written, which has this type, and gives the same one back. */
  readonly live?: Type;
}

export interface RowMemory {
  readonly numbers: Float64Array;
  /** The same memory. Two 32-bit integers or booleans share a cell. */
  readonly halves: Int32Array;
  readonly refs: RefColumn;
}

/** Lays a type out, and compiles the code that reads and writes it. */
export class RowLayout {
  width: number;
  refWidth: number;
  /** For each reference that may hold a class of the job's own. */
  readonly plainForms: ReturnType<typeof plainForm>[] = [];
  readonly read: (row: number) => unknown;
  /** The value must fit the type. */
  readonly write: (row: number, value: unknown) => void;
  /** Loads some rows into the processor's cache. The result only keeps the loads alive. */
  readonly prefetch: (rows: Int32Array, length: number) => number;
  readonly values: ColumnAccess;
  private spareHalf: number | undefined;
  /** For each reference, a statement that loads what it refers to. */
  private readonly touches: string[] = [];

  constructor(
    private readonly memory: RowMemory,
    type: Type,
    { ownCells = 0, ownRefs = 0, live }: RowOptions,
  ) {
    this.width = ownCells;
    this.refWidth = ownRefs;
    const root = live ? this.refPart(live, true) : this.layOut(type);
    [this.read, this.write] = this.compile(root);
    this.prefetch = this.compilePrefetch();
    this.values = this.accessTo(root, type);
  }

  /** One cell of each row, as a column. */
  cell(cell: number, kind: NumericKind): ColumnAccess {
    return {
      gather: (rows) => numbersToColumn(kind, gatherCells(this.memory.numbers, this.width, cell, rows)),
      scatter: (rows, column) =>
        scatterCells(this.memory.numbers, this.width, cell, rows, columnToNumbers(kind, column)),
    };
  }

  private layOut(type: Type): Part {
    if (isNumeric(type)) return this.numberPart(type.kind);
    if (!type.codec && (type.kind === 'object' || type.kind === 'tuple')) return this.structPart(type);
    if (!type.codec && type.kind === 'maybe') return this.maybePart(type);
    return isInlineArray(type) ? this.arrayPart(type) : this.refPart(type, false);
  }

  private refPart(type: Type, isLive: boolean, isUsed = 'true'): Part {
    this.plainForms[this.refWidth] = plainForm(type);
    const at = `refAt + ${this.refWidth++}`;
    const kept = `refs.get(${at})`;
    const touch =
      type.kind === 'array' && !type.codec
        ? `(kept = ${kept})?.length > 0 && kept[0] === 0`
        : `typeof ${kept} === 'string'`;
    this.touches.push(`if (${isUsed} && ${touch}) sum++;`);
    return {
      read: (code) => (isLive ? kept : `((value) => ${copyCode(code, type, 'value')})(${kept})`),
      write: (code, value) => `refs.set(${at}, ${isLive ? value : recopyCode(code, type, value, kept)});`,
    };
  }

  /** A short array of numbers lies in the row, after its length. A longer one is referred to. */
  private arrayPart(type: ArrayType): Part {
    const length = `halves[2 * at + ${this.takeHalf()}]`;
    const ref = `refAt + ${this.refWidth}`;
    const long = this.refPart(type, false, `${length} > ${INLINE_ELEMENTS}`);
    const areHalves = type.element.kind === 'int32';
    const element = areHalves ? `halves[2 * at + ${2 * this.width} + index]` : `numbers[at + ${this.width} + index]`;
    this.width += areHalves ? INLINE_ELEMENTS / 2 : INLINE_ELEMENTS;
    return {
      read: (code) => `(${length} > ${INLINE_ELEMENTS} ? ${long.read(code)} : ((array, length) => {
        for (let index = 0; index < length; index++) array.push(${element});
        return array;
      })([], ${length}))`,
      write: (code, value) => `
        if (${value}.length > ${INLINE_ELEMENTS}) { ${long.write(code, value)} }
        else {
          if (${length} > ${INLINE_ELEMENTS}) refs.set(${ref}, undefined);
          for (let index = 0; index < ${value}.length; index++) ${element} = ${copyCode(code, type.element, `${value}[index]`)};
        }
        ${length} = ${value}.length;`,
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
        values: bytesOf(gatherHalves(this.memory.halves, 2 * this.width, index, rows)),
      }),
      scatter: (rows, { values }) =>
        scatterHalves(this.memory.halves, 2 * this.width, index, rows, viewOf(Int32Array, values!)),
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

  private compile(part: Part): [RowLayout['read'], RowLayout['write']] {
    const code = new Code();
    const prelude = `const { numbers, halves, refs } = ${code.ref(this.memory)}, at = row * ${this.width}, refAt = row * ${this.refWidth};`;
    return code.compile(`[
      (row) => { ${prelude} return ${part.read(code)}; },
      (row, value) => { ${prelude} ${part.write(code, 'value')} },
    ]`);
  }

  private compilePrefetch(): RowLayout['prefetch'] {
    const code = new Code();
    const halves = 2 * this.width;
    const each = (body: string) => `for (let index = 0; index < length; index++) { const row = rows[index]; ${body} }`;
    return code.compile(`(rows, length) => {
      const { halves, refs } = ${code.ref(this.memory)};
      let sum = 0, kept;
      ${halves > 0 ? each(`sum ^= halves[row * ${halves}] ^ halves[row * ${halves} + ${halves - 1}];`) : ''}
      ${this.touches.length > 0 ? each(`const at = row * ${this.width}, refAt = row * ${this.refWidth}; ${this.touches.join(' ')}`) : ''}
      return sum;
    }`);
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
