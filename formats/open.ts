import type { SavedContents } from '../core/savepoint/model.ts';
import { type OpenOptions, Savepoint } from '../core/savepoint/savepoint.ts';
import { findManifest } from './drey/names.ts';
import { readDreySavepoint } from './drey/reader.ts';
import { localStorage, type Storage } from './storage.ts';

/** Opens a savepoint, a checkpoint, or a job's folder at its newest. This reads one manifest, and runs no code from it. */
export async function openSavepoint(path: string, options?: OpenOptions): Promise<Savepoint> {
  return new Savepoint(await readSavepoint(localStorage, path), options);
}

export async function readSavepoint(storage: Storage, path: string): Promise<SavedContents> {
  return { ...(await readDreySavepoint(storage, await findManifest(storage, path))), path };
}

/** A savepoint that is open, or the path of one. */
export type SavepointLike = Savepoint | string;

export async function contentsOf(savepoint: SavepointLike): Promise<SavedContents> {
  return typeof savepoint === 'string' ? readSavepoint(localStorage, savepoint) : savepoint.contents;
}
