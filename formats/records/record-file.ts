import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { extname } from 'node:path';
import { crc32 } from 'node:zlib';
import { DreyError, io } from '../../core/errors.ts';
import { inputTypeOf } from '../../core/schema/from-zod.ts';
import { csvFormat } from './csv.ts';
import { type Block, CR, LF, LineDecoder, type RecordFormat, type RecordOptions, Unreadable } from './format.ts';
import { jsonFormat, ndjsonFormat } from './json.ts';
import { jsonReader, schemaParser } from './revive.ts';

export const FORMAT_BY_EXTENSION: Record<string, RecordOptions['format']> = {
  '.ndjson': 'ndjson',
  '.jsonl': 'ndjson',
  '.json': 'json',
  '.csv': 'csv',
  '.tsv': 'csv',
};

export const BLOCK_BYTES = 64 << 10;
export const MAX_RECORD_BYTES = 64 << 20;
const FINGERPRINT_BYTES = 1024;

/** How far a file has been read. */
export interface FilePosition {
  readonly bytes: number;
  readonly lines: number;
  /** Of the first and last kilobyte that were read, to notice a file that has been replaced. */
  readonly checksum: number;
}

export interface FileRecords<T> {
  readonly position: FilePosition;
  readonly records: { readonly length: number; at(index: number): T | undefined };
  where(index: number): string;
}

/** Holds no file open between reads, so any number of files can be in progress. */
export interface RecordFile<T> {
  /** The next records, from about `size` bytes; undefined at the end. */
  read(size?: number): FileRecords<T> | undefined;
}

/** Prepares what all files with these options share, and gives the function that opens one. */
export function recordFiles<T>(options: RecordOptions<T>): (path: string, from?: FilePosition) => RecordFile<T> {
  const type = options.schema && inputTypeOf(options.schema);
  const parse = options.schema ? schemaParser(options.schema) : (value: unknown) => value as T;
  const readJson = jsonReader(type ?? { kind: 'json' }, options);

  const formatOf = (path: string): RecordFormat => {
    const name = options.format ?? FORMAT_BY_EXTENSION[extname(path).toLowerCase()];
    const { bytes: head, isLast } = readRange(path, 0, BLOCK_BYTES);
    if (head.subarray(0, 4).includes(0))
      throw new Unreadable('this is UTF-16, or not text at all', 'Save the file as UTF-8.', 0);
    const decoder = new LineDecoder(head, options.encoding);
    if (name === 'csv') return csvFormat(head, isLast, decoder, type, options);
    if (name === 'json') return jsonFormat(head, decoder, readJson);
    if (name === 'ndjson') return ndjsonFormat(decoder, readJson);
    throw new DreyError('BAD_INPUT', `Cannot tell the format of ${path} from its name.`, {
      hint: `Name it ${Object.keys(FORMAT_BY_EXTENSION).join(', ')}, or pass { format: 'ndjson' }, 'json' or 'csv'.`,
    });
  };

  return (path, from) => {
    const format = located(path, 0, () => formatOf(path));
    if (from) checkUnchanged(path, from, format);
    let position = from && from.bytes >= format.start.bytes ? from : format.start;
    return {
      read(size = BLOCK_BYTES) {
        const { bytes: offset, lines: firstLine } = position;
        const block = located(path, firstLine, () => readBlock(path, offset, size, format));
        if (block.bytes === 0) return undefined;
        const bytes = offset + block.bytes;
        const next = { bytes, lines: firstLine + block.lines, checksum: fingerprint(path, bytes) };
        position = next;
        const where = (index: number) => place(path, firstLine + block.lineOf(index));
        const at = (index: number) => {
          try {
            const value = block.at(index);
            return value === undefined ? value : parse(value);
          } catch (error) {
            throw error instanceof Unreadable ? badInput(where(index), error) : error;
          }
        };
        return { position: next, records: { length: block.length, at }, where };
      },
    };
  };
}

function readBlock(path: string, offset: number, firstSize: number, format: RecordFormat): Block {
  for (let size = firstSize; size <= MAX_RECORD_BYTES; size *= 4) {
    const { bytes, isLast } = readRange(path, offset, size);
    const block = format.parse(bytes, isLast);
    if (block.bytes > 0 || isLast) return block;
  }
  throw new Unreadable(
    `a record is larger than ${MAX_RECORD_BYTES >> 20} MB`,
    'Check for a quote or bracket that is never closed, and that the file has the format that its name says.',
  );
}

function readRange(path: string, offset: number, size: number): { bytes: Buffer; isLast: boolean } {
  return io('read', path, () => {
    const descriptor = openSync(path, 'r');
    try {
      const left = Math.max(0, fstatSync(descriptor).size - offset);
      const bytes = Buffer.allocUnsafe(Math.min(size, left));
      return { bytes: bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, offset)), isLast: left <= size };
    } finally {
      closeSync(descriptor);
    }
  });
}

function fingerprint(path: string, end: number): number {
  const size = Math.min(FINGERPRINT_BYTES, end);
  return crc32(readRange(path, end - size, size).bytes, crc32(readRange(path, 0, size).bytes));
}

function checkUnchanged(path: string, from: FilePosition, format: RecordFormat): void {
  const hint = 'A file may only grow between runs. Put back what was read, and bring new records in a new file.';
  if (fingerprint(path, from.bytes) !== from.checksum) {
    throw new DreyError('BAD_INPUT', `${path} has been cut or replaced since ${from.bytes} bytes of it were read.`, {
      hint,
    });
  }
  const around = readRange(path, Math.max(0, from.bytes - 1), 2).bytes;
  if (format.isLineBased && around.length === 2 && !around.includes(LF) && !around.includes(CR)) {
    throw new DreyError(
      'BAD_INPUT',
      `${place(path, from.lines)}: the line has grown since it was read as the file's last.`,
      { hint },
    );
  }
}

const place = (path: string, line: number) => `${path}, line ${line + 1}`;

function badInput(where: string, { message, hint }: Unreadable): DreyError {
  return new DreyError('BAD_INPUT', `${where}: ${message}.`, { hint });
}

function located<T>(path: string, firstLine: number, operation: () => T): T {
  try {
    return operation();
  } catch (error) {
    throw error instanceof Unreadable ? badInput(place(path, firstLine + (error.line ?? 0)), error) : error;
  }
}
