import { randomBytes } from 'node:crypto';
import { basename, dirname, join, resolve } from 'node:path';
import { DreyError } from '../../core/errors.ts';
import type { OperatorInfo, SavepointDraft } from '../../core/savepoint/model.ts';
import { columnFields, storedFields } from '../../core/savepoint/tables.ts';
import { type Storage, writeFile } from '../storage.ts';
import { encodeChunk } from './chunk.ts';
import { type ChunkEntry, encodeManifest, MANIFEST_FILE, type StateEntry } from './manifest.ts';
import { loadZstd } from './zstd.ts';

export interface Written {
  readonly rows: number;
  readonly storedBytes: number;
}

/** How many chunks may be on their way to the disk while the next is encoded. */
const WRITES_IN_FLIGHT = 4;

/** Fails now if `writeDreySavepoint` would refuse `path` later. */
export async function checkDestination(storage: Storage, path: string): Promise<void> {
  await storage.remove(await makeStagingFolder(storage, path));
}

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
        for (const batch of state.batches) {
          const { bytes, entry } = encodeChunk(batch, fields, zstd);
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

async function makeStagingFolder(storage: Storage, path: string): Promise<string> {
  if ((await storage.list(path))?.length) {
    const message = `Cannot write a savepoint to ${path}: that folder exists and is not empty.`;
    throw new DreyError('OUTPUT_CONFLICT', message, {
      hint: 'A savepoint never replaces anything. Choose a new folder, or remove that one.',
    });
  }
  const absolute = resolve(path);
  const staging = join(dirname(absolute), `.${basename(absolute)}.${randomBytes(4).toString('hex')}.partial`);
  await storage.makeFolder(staging);
  return staging;
}
