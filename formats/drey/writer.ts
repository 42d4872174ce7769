import { dirname, join, resolve } from 'node:path';
import type { OperatorInfo, SavepointDraft } from '../../core/savepoint/model.ts';
import { columnFields, storedFields } from '../../core/savepoint/tables.ts';
import { type Storage, writeFile } from '../storage.ts';
import { encodeChunk } from './chunk.ts';
import { asStored } from './chunk-file.ts';
import { type ChunkEntry, encodeManifest, type StateEntry } from './manifest.ts';
import { MANIFEST_FILE } from './names.ts';
import { makeStagingFolder } from './staging.ts';
import { loadZstd } from './zstd.ts';

export interface Written {
  readonly rows: number;
  readonly storedBytes: number;
}

/** How many chunks may be on their way to the disk while the next is encoded. */
const WRITES_IN_FLIGHT = 4;

/** Writes a hidden folder beside `path`, and renames it once it is whole and durable. */
export async function writeDreySavepoint(
  storage: Storage,
  path: string,
  draft: SavepointDraft,
  onProgress?: (written: Written) => void,
): Promise<Written> {
  const zstd = await loadZstd();
  const staging = await makeStagingFolder(storage, path);
  const writes: Promise<void>[] = [];
  const written = { rows: 0, storedBytes: 0 };
  let chunkCount = 0;
  try {
    const operators: OperatorInfo<StateEntry>[] = [];
    for (const operator of draft.operators) {
      const states: StateEntry[] = [];
      for (const state of operator.states) {
        const fields = columnFields(storedFields(operator, state));
        const chunks: ChunkEntry[] = [];
        for (const chunk of state.chunks) {
          const { bytes, entry } = asStored(chunk) ?? encodeChunk(chunk.read(), fields, zstd);
          const file = `${String(chunkCount++).padStart(6, '0')}.arrow`;
          chunks.push({ ...entry, file });
          const write = writeFile(storage, join(staging, file), bytes);
          write.catch(() => {}); // it is awaited in its turn
          if (writes.push(write) > WRITES_IN_FLIGHT) await writes.shift();
          written.rows += entry.rows;
          written.storedBytes += entry.storedBytes;
          onProgress?.(written);
        }
        states.push({ ...state, chunks });
      }
      operators.push({ ...operator, states });
    }
    await Promise.all(writes);
    await writeFile(storage, join(staging, MANIFEST_FILE), encodeManifest({ ...draft, operators }));
    await storage.syncFolder(staging);
    await storage.rename(staging, resolve(path));
    await storage.syncFolder(dirname(staging));
    return written;
  } catch (error) {
    await Promise.allSettled(writes);
    await storage.remove(staging).catch(() => {}); // the first failure is the one to report
    throw error;
  }
}
