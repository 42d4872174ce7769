import type { SavedContents } from '../core/savepoint/model.ts';
import { Savepoint } from '../core/savepoint/savepoint.ts';
import type { SqlOptions } from '../core/sql/session.ts';
import { findManifest } from './drey/names.ts';
import { readDreySavepoint } from './drey/reader.ts';
import { localStorage, type Storage } from './storage.ts';

/** Opens a savepoint, a checkpoint, or a job's folder at its newest. This reads one manifest, and runs no code from it. */
export async function openSavepoint(path: string, options?: SqlOptions): Promise<Savepoint> {
  return new Savepoint(await readSavepoint(localStorage, path), options);
}

export async function readSavepoint(storage: Storage, path: string): Promise<SavedContents> {
  return { ...(await readDreySavepoint(storage, await findManifest(storage, path))), path };
}
