import { basename, dirname } from 'node:path';
import { DreyError, quoteAll } from '../core/errors.ts';
import type { SavedContents } from '../core/savepoint/model.ts';
import { Savepoint } from '../core/savepoint/savepoint.ts';
import type { SqlOptions } from '../core/sql/session.ts';
import { MANIFEST_FILE } from './drey/manifest.ts';
import { readDreySavepoint } from './drey/reader.ts';
import { localStorage, type Storage } from './storage.ts';

/** Opens the savepoint in a folder. This reads its manifest alone, and runs no code from it. */
export async function openSavepoint(path: string, options?: SqlOptions): Promise<Savepoint> {
  return new Savepoint(await readSavepoint(localStorage, path), options);
}

export async function readSavepoint(storage: Storage, path: string): Promise<SavedContents> {
  const folder = basename(path) === MANIFEST_FILE ? dirname(path) : path;
  const names = await storage.list(folder);
  if (names?.includes(MANIFEST_FILE)) return readDreySavepoint(storage, folder);
  const found = names
    ? `it has no ${MANIFEST_FILE}; it holds ${quoteAll(names.slice(0, 5))}${names.length > 5 ? ' and more' : ''}`
    : 'there is no such folder';
  throw new DreyError('NOT_FOUND', `${folder} is not a drey savepoint: ${found}.`, {
    hint: 'Name a folder that "drey run JOB --savepoint FOLDER" wrote.',
  });
}
