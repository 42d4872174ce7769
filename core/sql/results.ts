// Query results as JavaScript values, a column at a time and with nothing rounded.
// Like vectors.ts, this relies on the memory layout of DuckDB's vectors.
import { randomUUID } from 'node:crypto';
import { type DuckDBType, DuckDBTypeId, DuckDBVector } from '@duckdb/node-api';
import native from '@duckdb/node-bindings';
import { bitAt, type Column, viewOf } from '../columns/column.ts';
import { fromHalves } from '../columns/numbers.ts';
import { objectsBuilder } from '../columns/objects.ts';
import { columnToBytes, columnToTexts } from '../columns/text.ts';
import { MAX_TIME } from '../time.ts';
import { distinctNames } from './names.ts';
import { INLINE_BYTES } from './vectors.ts';

export type VectorReader = (vector: native.Vector, count: number) => unknown[];

/** Leaves something arbitrary in null rows, whose memory must not be followed. */
type PresentReader = (vector: native.Vector, count: number, validity: Uint8Array | null) => unknown[];

export function vectorReader(type: DuckDBType, jsonNull: unknown = null): VectorReader {
  const readPresent = presentReader(type, jsonNull);
  return (vector, count) => {
    if (count === 0) return [];
    const validity: Uint8Array | null = native.vector_get_validity(vector, 8 * Math.ceil(count / 64));
    const values = readPresent(vector, count, validity);
    if (validity) for (let row = 0; row < count; row++) if (!bitAt(validity, row)) values[row] = null;
    return values;
  };
}

function presentReader(type: DuckDBType, jsonNull: unknown): PresentReader {
  switch (type.typeId) {
    case DuckDBTypeId.INTEGER:
      return numbersReader(Int32Array);
    case DuckDBTypeId.BIGINT:
      return numbersReader(BigInt64Array);
    case DuckDBTypeId.DOUBLE:
      return numbersReader(Float64Array);
    case DuckDBTypeId.VARCHAR:
      return type.alias === 'JSON' ? jsonReader(jsonNull) : readTexts;
    case DuckDBTypeId.BLOB:
      return readBlobs;
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_TZ:
      return datesReader(type, 1000);
    case DuckDBTypeId.TIMESTAMP_MS:
      return datesReader(type, 1);
    case DuckDBTypeId.STRUCT: {
      const [readFields, build] = [
        fieldsReader(type.entryTypes, jsonNull),
        objectsBuilder(distinctNames(type.entryNames)),
      ];
      return (vector, count) => build(readFields(vector, count), count);
    }
    case DuckDBTypeId.LIST:
      return listsReader(vectorReader(type.valueType, jsonNull), (elements, start, end) => elements.slice(start, end));
    case DuckDBTypeId.MAP:
      return listsReader(fieldsReader([type.keyType, type.valueType], jsonNull), ([keys, values], start, end) => {
        const map = new Map();
        for (let index = start; index < end; index++) map.set(keys![index], values![index]);
        return map;
      });
    case DuckDBTypeId.ARRAY: {
      const [readElements, size] = [vectorReader(type.valueType, jsonNull), type.length];
      return (vector, count) => {
        const elements = readElements(native.array_vector_get_child(vector), count * size);
        return Array.from({ length: count }, (_, row) => elements.slice(row * size, (row + 1) * size));
      };
    }
    default:
      return (vector, count) => DuckDBVector.create(vector, count, type).toArray().map(primitiveOf);
  }
}

/** Decimals, dates, intervals, UUIDs and the like are objects whose text is exact. */
const primitiveOf = (value: unknown) => (typeof value === 'object' ? String(value) : value);

function numbersReader(ArrayType: Int32ArrayConstructor | BigInt64ArrayConstructor | Float64ArrayConstructor) {
  return (vector: native.Vector, count: number) => {
    const bytes = native.vector_get_data(vector, count * ArrayType.BYTES_PER_ELEMENT);
    const numbers = viewOf<ArrayLike<unknown>>(ArrayType as Int32ArrayConstructor, bytes);
    const values = new Array(count);
    for (let row = 0; row < count; row++) values[row] = numbers[row];
    return values;
  };
}

/** A `Date` where one can hold the time, and otherwise DuckDB's own text for it. */
function datesReader(type: DuckDBType, perMillisecond: number): PresentReader {
  const divisor = BigInt(perMillisecond);
  return (vector, count) => {
    const bytes = native.vector_get_data(vector, 8 * count);
    const [halves, whole] = [viewOf(Int32Array, bytes), viewOf(BigInt64Array, bytes)];
    const values = new Array(count);
    let exact: DuckDBVector | undefined;
    for (let row = 0; row < count; row++) {
      const ticks = fromHalves(halves[2 * row]!, halves[2 * row + 1]!);
      const isSafe = Number.isSafeInteger(ticks);
      const millis = isSafe ? ticks / perMillisecond : Number(whole[row]! / divisor);
      const isWhole = isSafe ? millis * perMillisecond === ticks && millis % 1 === 0 : whole[row]! % divisor === 0n;
      values[row] =
        isWhole && Math.abs(millis) <= MAX_TIME
          ? new Date(millis)
          : String((exact ??= DuckDBVector.create(vector, count, type)).getItem(row));
    }
    return values;
  };
}

function fieldsReader(types: readonly DuckDBType[], jsonNull: unknown) {
  const readers = types.map((type) => vectorReader(type, jsonNull));
  return (vector: native.Vector, count: number) =>
    readers.map((read, index) => read(native.struct_vector_get_child(vector, index), count));
}

function listsReader<Elements>(
  readElements: (vector: native.Vector, count: number) => Elements,
  assemble: (elements: Elements, start: number, end: number) => unknown,
): PresentReader {
  return (vector, count, validity) => {
    const entries = viewOf(Uint32Array, native.vector_get_data(vector, 16 * count)); // offset and length, 64 bits each
    const elements = readElements(native.list_vector_get_child(vector), native.list_vector_get_size(vector));
    const lists = new Array(count);
    for (let row = 0; row < count; row++) {
      const start = entries[4 * row]!;
      if (!validity || bitAt(validity, row)) lists[row] = assemble(elements, start, start + entries[4 * row + 2]!);
    }
    return lists;
  };
}

/** Gathers the strings into one buffer. Long ones that are neighbours in DuckDB's memory take one native call. */
function stringsToColumn(vector: native.Vector, count: number, validity: Uint8Array | null): Column {
  const entries = native.vector_get_data(vector, 16 * count);
  const words = viewOf(Uint32Array, entries);
  const offsets = new Int32Array(count + 1);
  for (let row = 0; row < count; row++) {
    offsets[row + 1] = offsets[row]! + (!validity || bitAt(validity, row) ? words[4 * row]! : 0);
  }
  const lengthOf = (row: number) => offsets[row + 1]! - offsets[row]!;
  const followsPrevious = (row: number) =>
    lengthOf(row) > INLINE_BYTES &&
    words[4 * row + 2] === words[4 * row - 2]! + lengthOf(row - 1) &&
    words[4 * row + 3] === words[4 * row - 1];
  const values = Buffer.allocUnsafe(offsets[count]!);
  for (let row = 0; row < count; row++) {
    const start = offsets[row]!;
    const length = lengthOf(row);
    if (length <= INLINE_BYTES) {
      for (let byte = 0; byte < length; byte++) values[start + byte] = entries[16 * row + 4 + byte]!;
      continue;
    }
    const pointerAt = entries.byteOffset + 16 * row + 8;
    while (row + 1 < count && followsPrevious(row + 1)) row++;
    values.set(
      native.get_data_from_pointer(entries.buffer as ArrayBuffer, pointerAt, offsets[row + 1]! - start),
      start,
    );
  }
  return { length: count, offsets, values };
}

function readTexts(vector: native.Vector, count: number, validity: Uint8Array | null): string[] {
  return columnToTexts(stringsToColumn(vector, count, validity));
}

const readBlobs: PresentReader = (vector, count, validity) => columnToBytes(stringsToColumn(vector, count, validity));

const jsonReader =
  (jsonNull: unknown): PresentReader =>
  (vector, count, validity) =>
    readTexts(vector, count, validity).map((text) => (text === '' ? null : (parseJson(text) ?? jsonNull)));

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi;
/** Begins a string that stands for a bigint while the text is parsed. */
const BIGINT_MARK = randomUUID();

const markIfRounded = (token: string) =>
  /^-?\d{16,}$/.test(token) && String(Number(token)) !== token ? `"${BIGINT_MARK}${token}"` : token;

const reviveMarked = (_: string, value: unknown) =>
  typeof value === 'string' && value.startsWith(BIGINT_MARK) ? BigInt(value.slice(BIGINT_MARK.length)) : value;

/** A whole number that would be rounded becomes a bigint. What only DuckDB takes for JSON, such as NaN, stays text. */
function parseJson(text: string): unknown {
  try {
    return /\d{16}/.test(text)
      ? JSON.parse(text.replace(STRING_OR_NUMBER, markIfRounded), reviveMarked)
      : JSON.parse(text);
  } catch {
    return text;
  }
}
