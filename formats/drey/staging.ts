import { randomBytes } from 'node:crypto';
import { basename, dirname, join, resolve } from 'node:path';
import { DreyError } from '../../core/errors.ts';
import type { Storage } from '../storage.ts';

/** A hidden folder beside `path`, in which a savepoint is put together. */
export async function makeStagingFolder(storage: Storage, path: string): Promise<string> {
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

/** Fails now if a savepoint to `path` would be refused later. */
export async function checkDestination(storage: Storage, path: string): Promise<void> {
  await storage.remove(await makeStagingFolder(storage, path));
}
