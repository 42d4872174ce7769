// Columns in Arrow's memory layout, with none of an Arrow library's weight.
import { isAscii, isUtf8 } from 'node:buffer';

export interface ColumnField {
  readonly name: string;
  readonly type: ColumnType;
}

export type ColumnType =
  | { readonly kind: 'boolean' | 'int32' | 'uint32' | 'int64' | 'uint64' | 'float64' | 'timestamp' | 'instant' }
  | { readonly kind: 'text' | 'json' | 'binary' }
  | { readonly kind: 'decimal'; readonly precision: number; readonly scale: number }
  /** A map is a list whose element is a struct of `key` and `value`. */
  | { readonly kind: 'list' | 'map'; readonly element: ColumnType }
  /** `nullish` has the one field `value`, to tell undefined (null outside) from null (null inside). */
  | { readonly kind: 'struct' | 'nullish'; readonly fields: readonly ColumnField[] };

export interface Column {
  readonly length: number;
  /** One bit per row, set where there is a value. Absent when no row is null. */
  readonly validity?: Uint8Array;
  /** Fixed-width values, bits of booleans, or the bytes that `offsets` cuts up. */
  readonly values?: Uint8Array;
  readonly offsets?: Int32Array;
  readonly children?: readonly Column[];
}

/** Some rows of a table. */
export interface Batch {
  readonly length: number;
  readonly columns: Readonly<Record<string, Column>>;
}

export const BYTES_PER_VALUE: Partial<Record<ColumnType['kind'], number>> = {
  int32: 4,
  uint32: 4,
  int64: 8,
  uint64: 8,
  float64: 8,
  timestamp: 8,
  instant: 16,
  decimal: 16,
};

/** What an object with no fields counts as, so that a limit on bytes is also a limit on values. */
export const EMPTY_STRUCT_BYTES = 8;

export function isFixedWidth({ kind }: ColumnType): boolean {
  return kind === 'boolean' || kind in BYTES_PER_VALUE;
}

export function childTypes(type: ColumnType): readonly ColumnType[] {
  if ('element' in type) return [type.element];
  return 'fields' in type ? type.fields.map((field) => field.type) : [];
}

export function bytesOf(array: ArrayBufferView): Buffer {
  return Buffer.from(array.buffer, array.byteOffset, array.byteLength);
}

interface ViewConstructor<View> {
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): View;
  readonly BYTES_PER_ELEMENT: number;
}

/** A typed view of the same memory. */
export function viewOf<View>(ArrayType: ViewConstructor<View>, bytes: ArrayBufferView): View {
  return new ArrayType(bytes.buffer, bytes.byteOffset, Math.floor(bytes.byteLength / ArrayType.BYTES_PER_ELEMENT));
}

export function bitAt(bits: Uint8Array, index: number): boolean {
  return (bits[index >> 3]! & (1 << (index & 7))) !== 0;
}

export function setBit(bits: Uint8Array, index: number): void {
  bits[index >> 3]! |= 1 << (index & 7);
}

export function packBits(length: number, isSet: (index: number) => boolean): Uint8Array {
  const bits = new Uint8Array((length + 7) >> 3);
  for (let index = 0; index < length; index++) if (isSet(index)) bits[index >> 3]! |= 1 << (index & 7);
  return bits;
}

export function nullCount({ length, validity }: Column): number {
  let count = 0;
  if (validity) for (let row = 0; row < length; row++) if (!bitAt(validity, row)) count++;
  return count;
}

/** The bytes that a column holds before compression. */
function rawSize({ length, validity, values, offsets, children = [] }: Column): number {
  const own = (validity?.byteLength ?? 0) + (values?.byteLength ?? 0) + (offsets?.byteLength ?? 0);
  if (!values && children.length === 0) return own + length * EMPTY_STRUCT_BYTES;
  return children.reduce((sum, child) => sum + rawSize(child), own);
}

export function batchSize({ columns }: Batch): number {
  return Object.values(columns).reduce((sum, column) => sum + rawSize(column), 0);
}

/**
 * Whether every buffer is as long as the rows need, text is UTF-8 and maps have all their keys.
 * Native code trusts this, so it is tested on all that is read.
 */
export function isWellFormed(column: Column, type: ColumnType, length: number): boolean {
  const { validity, values, offsets, children = [] } = column;
  if (column.length !== length || (validity && validity.length * 8 < length)) return false;
  if ('fields' in type) return type.fields.every((field, index) => isWellFormed(children[index]!, field.type, length));
  if (isFixedWidth(type)) {
    if (!values || values.length < length * (BYTES_PER_VALUE[type.kind] ?? 1 / 8)) return false;
    return type.kind !== 'decimal' || fitsDigits(viewOf(Int32Array, values), length, type.precision);
  }
  if (!offsets || offsets.length <= length || offsets[0] !== 0) return false;
  for (let row = 0; row < length; row++) if (offsets[row]! > offsets[row + 1]!) return false;
  const end = offsets[length]!;
  if ('element' in type) {
    const elements = children[0]!;
    if (!isWellFormed(elements, type.element, end)) return false;
    return type.kind === 'list' || nullCount(elements) + nullCount(elements.children![0]!) === 0;
  }
  if (!values || values.length < end) return false;
  return type.kind === 'binary' || isText(values.subarray(0, end), offsets, length);
}

function isText(bytes: Uint8Array, offsets: Int32Array, length: number): boolean {
  if (isAscii(bytes)) return true;
  for (let row = 0; row < length; row++) if ((bytes[offsets[row]!] ?? 0) >> 6 === 0b10) return false; // inside a character
  return isUtf8(bytes);
}

/** Floating point is close enough: the aim is that no decimal overflows the integer that SQL keeps it in. */
function fitsDigits(words: Int32Array, length: number, precision: number): boolean {
  const most = 10 ** precision * (1 + 1e-12);
  for (let row = 0; row < length; row++) {
    let value = words[4 * row + 3]!;
    for (let word = 2; word >= 0; word--) value = value * 2 ** 32 + (words[4 * row + word]! >>> 0);
    if (Math.abs(value) > most) return false;
  }
  return true;
}
