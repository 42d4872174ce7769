import { realpathSync, statSync } from 'node:fs';
import { TextDecoder } from 'node:util';
import { z } from 'zod';
import { DreyError, io, show } from '../../core/errors.ts';
import { DATE_ORDERS, DECIMAL_MARKS, FORMATS, type RecordOptions } from '../../formats/records/format.ts';
import {
  BLOCK_BYTES,
  EXTENSIONS,
  type FilePosition,
  formatByName,
  recordFiles,
} from '../../formats/records/record-file.ts';
import type { Source } from '../api/connectors.ts';
import { checkPath, demand } from './options.ts';

export type FileSourceOptions<T> = RecordOptions<T>;

const Position = z.object({ bytes: z.int(), lines: z.int(), checksum: z.uint32() });
const PEEK_BYTES = 4096;
const CHOICES = { format: FORMATS, decimalMark: DECIMAL_MARKS, dateOrder: DATE_ORDERS };
const OPTION_NAMES = ['schema', 'encoding', 'separator', ...Object.keys(CHOICES)];

/**
 * Records from NDJSON, JSON or CSV files: one file, those in a folder, or those that match a glob.
 * Each file's position is saved under its real path, so a restore reads only new files and what was appended.
 */
export function fileSource<T = unknown>(
  pathOrGlob: string | undefined,
  options: FileSourceOptions<T> = {},
): Source<T, FilePosition> {
  checkReadOptions(options, 'fileSource');
  const open = recordFiles(options);
  return {
    position: Position,
    schema: options.schema,
    splits: () => findFiles(checkPath(pathOrGlob, 'fileSource'), options.format !== undefined),
    peek: (path, position) => open(path, position).read(PEEK_BYTES),
    open(path, position) {
      const file = open(path, position);
      let [bytes, bytesPerRecord] = [position?.bytes ?? 0, 64];
      return {
        read(limit) {
          const batch = file.read(Math.min(Math.ceil(limit * bytesPerRecord) + 2, BLOCK_BYTES));
          if (batch?.records.length) bytesPerRecord = (batch.position.bytes - bytes) / batch.records.length;
          bytes = batch?.position.bytes ?? bytes;
          return batch;
        },
      };
    },
  };
}

/** A misspelt option would otherwise change how values are read, and say nothing. */
export function checkReadOptions(options: RecordOptions, owner: string): void {
  const check = (name: keyof RecordOptions, isValid: (value: unknown) => boolean, expected: string) =>
    demand(options[name] === undefined || isValid(options[name]), `${owner}'s ${name}`, options[name], expected);
  for (const name of Object.keys(options)) {
    demand(OPTION_NAMES.includes(name), `an option given to ${owner}()`, name, `only ${OPTION_NAMES.join(', ')}`);
  }
  for (const [name, choices] of Object.entries<readonly unknown[]>(CHOICES)) {
    check(name as keyof typeof CHOICES, (value) => choices.includes(value), choices.map(show).join(' or '));
  }
  check('separator', (value) => typeof value === 'string' && /^[^"\r\n]+$/.test(value), "text such as ';' or '\\t'");
  check('encoding', isEncoding, "a name such as 'utf-8', 'utf-16le' or 'windows-1252'");
}

function isEncoding(label: unknown): boolean {
  try {
    return Boolean(new TextDecoder(label as string));
  } catch {
    return false;
  }
}

async function findFiles(pattern: string, takesAnyName: boolean): Promise<string[]> {
  const stats = io('read', pattern, () => statSync(pattern, { throwIfNoEntry: false }));
  if (stats && !stats.isFile() && !stats.isDirectory()) {
    throw new DreyError('BAD_INPUT', `${pattern} is a pipe or a device, in which no position can be kept.`, {
      hint: 'Save the data to a file first.',
    });
  }
  const paths = stats?.isFile() ? [pattern] : await expand(pattern, stats !== undefined, takesAnyName);
  if (paths.length === 0) {
    const problem = stats ? `the folder ${pattern} has no ${EXTENSIONS} file.` : `there is no file ${pattern}.`;
    throw new DreyError('NOT_FOUND', problem, { hint: `Check the path. A relative one starts at ${process.cwd()}.` });
  }
  return inNaturalOrder(paths.map((path) => io('read', path, () => realpathSync.native(path))));
}

async function expand(pattern: string, isFolder: boolean, takesAnyName: boolean): Promise<string[]> {
  const { glob } = await import('tinyglobby');
  const settings = { absolute: true, caseSensitiveMatch: false, expandDirectories: false };
  // In "Export (1)/*.csv" the brackets are part of a name, but a glob would take them for a group.
  if (!isFolder) return glob(pattern.replace(/(?<![\\@!?*+])\(([^()|]*)\)/g, '\\($1\\)'), settings);
  const all = await glob('**', { ...settings, cwd: pattern });
  return all.filter((path) => takesAnyName || formatByName(path));
}

/** Numbers sort by value, so that part-2 is read before part-10. */
function inNaturalOrder(paths: readonly string[]): string[] {
  return paths
    .map((path) => ({ path, order: `${path.replace(/\d+/g, (digits) => digits.padStart(20, '0'))}\0${path}` }))
    .sort((a, b) => (a.order < b.order ? -1 : 1))
    .map(({ path }) => path);
}
