// A chunk is a standard Arrow IPC file of one record batch, with each buffer compressed by zstd.
import { crc32 } from 'node:zlib';
import { CompressionType, setCompressionCodec, tableFromIPC, tableToIPC } from '@uwdata/flechette';
import { fromArrowTable, toArrowTable } from '../../core/columns/arrow.ts';
import { type Batch, type ColumnField, isWellFormed, nullCount } from '../../core/columns/column.ts';
import { chunkOf, type DeadRows } from '../../core/savepoint/chunks.ts';
import { demand } from './damage.ts';
import type { ChunkEntry } from './manifest.ts';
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

export interface EncodedChunk {
  readonly bytes: Uint8Array;
  readonly entry: Omit<ChunkEntry, 'file'>;
}

export function encodeChunk(batch: Batch, fields: readonly ColumnField[], zstd: Zstd): EncodedChunk {
  const { rows, rawBytes, keyGroups, stamps } = chunkOf(batch);
  useCodec(zstd);
  const bytes = tableToIPC(toArrowTable(batch, fields), { format: 'file', codec: CompressionType.ZSTD })!;
  return { bytes, entry: { rows, rawBytes, keyGroups, stamps, storedBytes: bytes.length, crc32: crc32(bytes) } };
}

export function checkBytes(bytes: Uint8Array, entry: ChunkEntry): Uint8Array {
  demand(bytes.length === entry.storedBytes, `it has ${bytes.length} bytes instead of ${entry.storedBytes}`);
  demand(crc32(bytes) === entry.crc32, 'its checksum does not match');
  return bytes;
}

export function deadRowsOf({ rows, deadRows: count, deadBits }: ChunkEntry, zstd: Zstd): DeadRows {
  const bits = zstd.decompress(deadBits!, (rows + 7) >> 3);
  demand(rows - nullCount({ length: rows, validity: bits }) === count, 'the manifest miscounts its dead rows');
  return { bits, count: count! };
}

/** Throws an error that says what is wrong with a chunk that is not what its entry promises. */
export function decodeChunk(bytes: Uint8Array, entry: ChunkEntry, fields: readonly ColumnField[], zstd: Zstd): Batch {
  checkBytes(bytes, entry);
  useCodec(zstd, entry.rawBytes);
  const batch = fromArrowTable(tableFromIPC(bytes), fields);
  demand(batch, 'its columns are not those in the manifest');
  for (const { name, type } of fields) {
    demand(isWellFormed(batch.columns[name]!, type, entry.rows), `column "${name}" does not hold ${entry.rows} rows`);
  }
  return batch;
}
