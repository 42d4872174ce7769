import { join } from 'node:path';
import { DreyError, messageOf } from '../../core/errors.ts';
import type { OperatorInfo, SavedContents, SavedState } from '../../core/savepoint/model.ts';
import { columnFields, storedFields } from '../../core/savepoint/tables.ts';
import type { Storage } from '../storage.ts';
import { decodeChunk } from './chunk.ts';
import { damaged, decodeManifest, MANIFEST_FILE, type StateEntry } from './manifest.ts';
import { loadZstd } from './zstd.ts';

/** Reads the manifest. Chunks are read, and checked, only when asked for. */
export async function readDreySavepoint(storage: Storage, path: string): Promise<SavedContents> {
  const manifestPath = join(path, MANIFEST_FILE);
  const manifest = decodeManifest(storage.read(manifestPath), manifestPath);
  const zstd = await loadZstd();

  const openState = (operator: OperatorInfo, state: StateEntry): SavedState => {
    const fields = columnFields(storedFields(operator, state));
    const chunks = state.chunks.map((entry) => ({
      ...entry,
      read() {
        const file = join(path, entry.file);
        try {
          return decodeChunk(storage.read(file), entry, fields, zstd);
        } catch (error) {
          if (error instanceof DreyError && error.code === 'IO_FAILED') throw error;
          const problem = error instanceof DreyError ? 'the file is missing' : messageOf(error);
          throw damaged(`Chunk ${file} of "${operator.uid}.${state.name}"`, problem, error);
        }
      },
    }));
    return { ...state, chunks };
  };

  const operators = manifest.operators.map((operator) => ({
    ...operator,
    states: operator.states.map((state) => openState(operator, state)),
  }));
  return { ...manifest, path, format: 'drey', operators };
}
