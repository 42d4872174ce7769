import { realpathSync, statSync } from 'node:fs';
import { extname } from 'node:path';
import { z } from 'zod';
import { DreyError, io, show } from '../../core/errors.ts';
import type { RecordOptions } from '../../formats/records/format.ts';
import { type FilePosition, FORMAT_BY_EXTENSION, recordFiles } from '../../formats/records/record-file.ts';
import type { Source } from '../api/connectors.ts';

export type FileSourceOptions<T> = RecordOptions<T>;

const Position = z.object({ bytes: z.int(), lines: z.int(), checksum: z.uint32() });
const PEEK_BYTES = 4096;

/**
 * Records from NDJSON, JSON or CSV files: one file, those in a folder, or those that match a glob.
 * Each file's position is saved under its real path, so a restore reads only new files and what was appended.
 */
export function fileSource<T = unknown>(
  pathOrGlob: string | undefined,
  options: FileSourceOptions<T> = {},
): Source<T, FilePosition> {
  const open = recordFiles(options);
  return {
    position: Position,
    splits: () => findFiles(checkPath(pathOrGlob, 'fileSource'), options),
    peek: (path, position) => open(path, position).read(PEEK_BYTES),
    open: (path, position) => open(path, position),
  };
}

export function checkPath(path: unknown, connector: string): string {
  if (typeof path === 'string' && path !== '') return path;
  throw new DreyError('INVALID_OPTION', `the path given to ${connector}() is ${show(path)}.`, { hint: 'Pass a path.' });
}

async function findFiles(pattern: string, { format }: RecordOptions): Promise<string[]> {
  const stats = io('read', pattern, () => statSync(pattern, { throwIfNoEntry: false }));
  if (stats && !stats.isFile() && !stats.isDirectory()) {
    throw new DreyError('BAD_INPUT', `${pattern} is a pipe or a device, in which no position can be kept.`, {
      hint: 'Save the data to a file first.',
    });
  }
  const paths = stats?.isFile() ? [pattern] : await expand(pattern, stats !== undefined, format !== undefined);
  if (paths.length === 0) {
    const problem = stats
      ? `the folder ${pattern} has no ${Object.keys(FORMAT_BY_EXTENSION).join(', ')} file`
      : `there is no file ${pattern}`;
    throw new DreyError('NOT_FOUND', `${problem}.`, {
      hint: `Check the path. A relative one starts at ${process.cwd()}.`,
    });
  }
  // Numbers sort by value, so that part-2 is read before part-10.
  const sortable = (path: string) => path.replace(/\d+/g, (digits) => digits.padStart(20, '0'));
  return paths
    .map((path) => io('read', path, () => realpathSync.native(path)))
    .map((path) => ({ path, order: `${sortable(path)}\0${path}` }))
    .sort((a, b) => (a.order < b.order ? -1 : 1))
    .map(({ path }) => path);
}

async function expand(pattern: string, isFolder: boolean, takesAnyName: boolean): Promise<string[]> {
  const { glob } = await import('tinyglobby');
  const settings = { absolute: true, caseSensitiveMatch: false, expandDirectories: false };
  if (!isFolder) return glob(pattern, settings);
  const all = await glob('**', { ...settings, cwd: pattern });
  return all.filter((path) => takesAnyName || FORMAT_BY_EXTENSION[extname(path).toLowerCase()]);
}
