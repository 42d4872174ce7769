// A chunk is a standard Arrow IPC file of one record batch, with each buffer compressed by zstd.
import { crc32 } from 'node:zlib';
import { CompressionType, setCompressionCodec, tableFromIPC, tableToIPC } from '@uwdata/flechette';
import { fromArrowTable, toArrowTable } from '../../core/columns/arrow.ts';
import { type Batch, type Column, type ColumnField, isWellFormed, rawSize } from '../../core/columns/column.ts';
import { columnToNumbers, type NumericKind } from '../../core/columns/numbers.ts';
import type { Range } from '../../core/savepoint/model.ts';
import type { ChunkEntry } from './manifest.ts';
import { demand } from './type-message.ts';
import type { Zstd } from './zstd.ts';

/** The library has one codec for the process. Setting it for each chunk lets it refuse to expand past `budget`. */
function useCodec(zstd: Zstd, budget = 0): void {
  setCompressionCodec(CompressionType.ZSTD, {
    encode: zstd.compress,
    decode(bytes, size) {
      budget -= size;
      demand(size >= 0 && budget >= 0, 'it expands to more than the manifest says');
      return zstd.decompress(bytes, size);
    },
  });
}

export function encodeChunk(
  batch: Batch,
  fields: readonly ColumnField[],
  zstd: Zstd,
): { bytes: Uint8Array; entry: Omit<ChunkEntry, 'file'> } {
  useCodec(zstd);
  const bytes = tableToIPC(toArrowTable(batch, fields), { format: 'file', codec: CompressionType.ZSTD })!;
  const entry = {
    rows: batch.length,
    storedBytes: bytes.length,
    rawBytes: fields.reduce((sum, { name }) => sum + rawSize(batch.columns[name]!), 0),
    crc32: crc32(bytes),
    keyGroups: rangeOf('int32', batch.columns.key_group),
    stamps: rangeOf('date', batch.columns.last_access),
  };
  return { bytes, entry };
}

/** Throws an error that says what is wrong with a chunk that is not what its entry promises. */
export function decodeChunk(bytes: Uint8Array, entry: ChunkEntry, fields: readonly ColumnField[], zstd: Zstd): Batch {
  demand(bytes.length === entry.storedBytes, `it has ${bytes.length} bytes instead of ${entry.storedBytes}`);
  demand(crc32(bytes) === entry.crc32, 'its checksum does not match');
  useCodec(zstd, entry.rawBytes);
  const batch = fromArrowTable(tableFromIPC(bytes), fields);
  demand(batch, 'its columns are not those in the manifest');
  for (const { name, type } of fields) {
    demand(isWellFormed(batch.columns[name]!, type, entry.rows), `column "${name}" does not hold ${entry.rows} rows`);
  }
  return batch;
}

function rangeOf(kind: NumericKind, column: Column | undefined): Range | undefined {
  if (!column) return undefined;
  const numbers = columnToNumbers(kind, column);
  let min = Infinity;
  let max = -Infinity;
  for (let row = 0; row < numbers.length; row++) {
    if (numbers[row]! < min) min = numbers[row]!;
    if (numbers[row]! > max) max = numbers[row]!;
  }
  return { min, max };
}
