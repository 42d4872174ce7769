// Query results as JavaScript values, with nothing rounded.
import type * as duckdb from '@duckdb/node-api';
import { DuckDBTypeId } from '@duckdb/node-api';
import { parse, parseNumberAndBigInt } from 'lossless-json';

type Convert = (value: never) => unknown;

const keep: Convert = (value) => value;
const orNull =
  (convert: Convert): Convert =>
  (value) =>
    value === null ? null : convert(value);

/** A `Date` where one can hold the time, and otherwise DuckDB's own text for it. */
function toDate(perMillisecond: bigint, count: (value: never) => bigint): Convert {
  return (value) => {
    const date = new Date(Number(count(value) / perMillisecond));
    return count(value) % perMillisecond === 0n && !Number.isNaN(date.getTime()) ? date : String(value);
  };
}

function parseJson(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return parse(text, null, (digits) =>
    Number.isSafeInteger(Math.trunc(Number(digits))) ? Number(digits) : parseNumberAndBigInt(digits),
  );
}

function converter(type: duckdb.DuckDBType): Convert {
  switch (type.typeId) {
    case DuckDBTypeId.VARCHAR:
      return type.alias === 'JSON' ? parseJson : keep;
    case DuckDBTypeId.BLOB:
      return (value: duckdb.DuckDBBlobValue) => new Uint8Array(value.bytes);
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_TZ:
      return toDate(1000n, (value: duckdb.DuckDBTimestampValue) => value.micros);
    case DuckDBTypeId.TIMESTAMP_MS:
      return toDate(1n, (value: duckdb.DuckDBTimestampMillisecondsValue) => value.millis);
    case DuckDBTypeId.LIST:
    case DuckDBTypeId.ARRAY: {
      const element = orNull(converter(type.valueType));
      return (value: duckdb.DuckDBListValue) => value.items.map((item) => element(item as never));
    }
    case DuckDBTypeId.STRUCT: {
      const fields = type.entryTypes.map((entry) => orNull(converter(entry)));
      return ({ entries }: duckdb.DuckDBStructValue) =>
        Object.fromEntries(type.entryNames.map((name, index) => [name, fields[index]!(entries[name] as never)]));
    }
    case DuckDBTypeId.MAP: {
      const [key, value] = [converter(type.keyType), orNull(converter(type.valueType))];
      return ({ entries }: duckdb.DuckDBMapValue) =>
        new Map(entries.map((entry) => [key(entry.key as never), value(entry.value as never)]));
    }
    default:
      // Decimals, dates, intervals, UUIDs and the like are objects whose text is exact.
      return (value) => (typeof value === 'object' ? String(value) : value);
  }
}

/** Reads a chunk of a result as rows. */
export function rowReader(types: readonly duckdb.DuckDBType[]): (chunk: duckdb.DuckDBDataChunk) => unknown[][] {
  const converters = types.map((type) => orNull(converter(type)));
  return (chunk) => chunk.getRows().map((row) => row.map((value, index) => converters[index]!(value as never)));
}
