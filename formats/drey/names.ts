// A savepoint is a folder with one manifest. A job's folder has one for each checkpoint, and they share its chunks.

import { DreyError, quoteAll } from '../../core/errors.ts';
import { basename, join } from '../paths.ts';
import type { Storage } from '../storage.ts';

export const MANIFEST_FILE = 'manifest.pb';
export const CHUNKS_FOLDER = 'chunks';

export const checkpointFile = (number: number) => `checkpoint-${number}.pb`;

/** The numbers of the checkpoints among a folder's files, oldest first. */
export function checkpointNumbers(names: readonly string[]): number[] {
  const numbers = names.flatMap((name) => /^checkpoint-([1-9]\d*)\.pb$/.exec(name)?.[1] ?? []);
  return numbers.map(Number).sort((a, b) => a - b);
}

/** The manifest that a path means: itself, a savepoint's, or that of a job's newest checkpoint. */
export async function findManifest(storage: Storage, path: string, listed?: readonly string[]): Promise<string> {
  if (basename(path) === MANIFEST_FILE || checkpointNumbers([basename(path)]).length > 0) return path;
  const names = listed ?? (await storage.list(path));
  if (names?.includes(MANIFEST_FILE)) return join(path, MANIFEST_FILE);
  const newest = checkpointNumbers(names ?? []).at(-1);
  if (newest !== undefined) return join(path, checkpointFile(newest));
  const found = names
    ? `it has no ${MANIFEST_FILE}, no _metadata and no checkpoint; it holds ${quoteAll(names.slice(0, 5))}${names.length > 5 ? ' and more' : ''}`
    : 'there is no such folder';
  throw new DreyError('NOT_FOUND', `${path} is not a savepoint: ${found}.`, {
    hint: 'Name a folder that "drey run JOB --savepoint FOLDER" or Flink wrote, or a job\'s folder such as .drey/NAME, which has state from the first checkpoint until the job finishes.',
  });
}
