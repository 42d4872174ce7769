import { extname } from 'node:path';
import { DreyError } from '../../core/errors.ts';
import { inputTypeOf } from '../../core/schema/from-zod.ts';
import type { Type } from '../../core/schema/types.ts';
import { csvFormats } from './csv.ts';
import { type Checked, GrowingFile, ONLY_GROWS, readRange } from './file-bytes.ts';
import { type RecordFormat, type RecordOptions, type Units, Unreadable } from './format.ts';
import { jsonFormat, ndjsonFormat } from './json.ts';
import { jsonReader } from './revive.ts';
import { schemaParser } from './schema-parser.ts';
import { CR, Encoding, LF, Lines } from './text.ts';

const FORMAT_BY_EXTENSION: Record<string, RecordOptions['format']> = {
  '.ndjson': 'ndjson',
  '.jsonl': 'ndjson',
  '.json': 'json',
  '.csv': 'csv',
  '.tsv': 'csv',
};
export const EXTENSIONS = Object.keys(FORMAT_BY_EXTENSION).join(', ');
export const formatByName = (path: string) => FORMAT_BY_EXTENSION[extname(path).toLowerCase()];

export const BLOCK_BYTES = 64 << 10;
const MAX_RECORD_BYTES = 64 << 20;
const TOO_DEEP = 'the record is nested too deeply to be read';
const TOO_DEEP_HINT = 'Flatten or remove it. If it is flat, look for a function in the schema that calls itself.';

/** How far a file has been read. */
export interface FilePosition extends Checked {
  readonly lines: number;
}

export interface FileRecords<T> {
  readonly position: FilePosition;
  readonly records: { readonly length: number; at(index: number): T | undefined };
  where(index: number): string;
}

export interface RecordFile<T> {
  /** The next records, from about `size` bytes; undefined at the end. */
  read(size?: number): FileRecords<T> | undefined;
}

/** Prepares what all files with these options share, and gives the function that opens one. */
export function recordFiles<T>(
  options: RecordOptions<T>,
  type: Type = options.schema ? inputTypeOf(options.schema) : { kind: 'json' },
): (path: string, from?: FilePosition) => RecordFile<T> {
  const { schema, decimalMark, dateOrder } = options;
  const parse = schema ? schemaParser(schema) : (value: unknown) => value as T;
  const encoding = new Encoding(options.encoding);
  const readJson = jsonReader(type, { mark: decimalMark ?? 'likely-point', dateOrder });
  const formats = {
    csv: csvFormats(type, options),
    json: (head: Units, _: boolean, lines: Lines) => jsonFormat(head, lines, readJson),
    ndjson: (_head: Units, _: boolean, lines: Lines) => ndjsonFormat(lines, readJson),
  };

  return (path, from) => {
    const formatFor = formats[options.format ?? formatByName(path) ?? refuseName(path)];
    return withEnoughBytes(path, 0, BLOCK_BYTES, (size) => {
      const { bytes, isLast } = readRange(path, 0, size);
      const head = encoding.units(bytes);
      const format = formatFor(head, isLast, new Lines(head, encoding));
      return format && new OpenFile(path, encoding, format, parse, bytes, from);
    });
  };
}

class OpenFile<T> implements RecordFile<T> {
  private readonly file: GrowingFile;
  private readonly start: FilePosition;
  private position: FilePosition;

  constructor(
    private readonly path: string,
    private readonly encoding: Encoding,
    private readonly format: RecordFormat,
    private readonly parse: (value: unknown) => T,
    head: Buffer,
    from: FilePosition | undefined,
  ) {
    const { units, lines } = format.header;
    this.file = new GrowingFile(path, head);
    this.start = { ...this.file.placeIn(head, units * encoding.unitBytes), lines };
    if (from) this.file.readFrom(from, 0); // refuses a changed file at once
    this.position = from && from.bytes > this.start.bytes ? from : this.start;
  }

  read(firstSize = BLOCK_BYTES): FileRecords<T> | undefined {
    const { path, encoding, position } = this;
    const { block, after } = withEnoughBytes(path, position.lines, firstSize, (size) => {
      const { before, bytes, isLast, after } = this.file.readFrom(position, size - (size % encoding.unitBytes));
      const input = encoding.units(bytes);
      this.checkLineEnd(encoding.units(before).at(-1), input[0]);
      const block = this.format.parse(input, isLast);
      return block.units > 0 || isLast ? { block, after } : undefined;
    });
    if (block.units === 0) return undefined;
    this.position = { ...after(block.units * encoding.unitBytes), lines: position.lines + block.lines };
    const where = (index: number) => place(path, position.lines + block.lineOf(index));
    const at = (index: number) => {
      try {
        const value = block.at(index);
        return value === undefined ? value : this.parse(value);
      } catch (error) {
        const cause = isStackOverflow(error) ? new Unreadable(TOO_DEEP, TOO_DEEP_HINT) : error;
        throw cause instanceof Unreadable ? badInput(where(index), cause) : cause;
      }
    };
    return { position: this.position, records: { length: block.length, at }, where };
  }

  /** A last line with no line end may have been only half written when it was read. */
  private checkLineEnd(before: number | undefined, after: number | undefined): void {
    if (!this.format.isLineBased || this.position === this.start) return;
    if ([before, after].some((unit) => unit === undefined || unit === LF || unit === CR)) return;
    throw new Unreadable("the line has grown since it was read as the file's last", ONLY_GROWS);
  }
}

/** Offers `attempt` ever more of a file, until it has enough to give a result. Adds the place to its errors. */
function withEnoughBytes<R>(
  path: string,
  line: number,
  firstSize: number,
  attempt: (size: number) => R | undefined,
): R {
  try {
    for (let size = firstSize; ; size = Math.min(4 * size, MAX_RECORD_BYTES)) {
      const result = attempt(size);
      if (result !== undefined) return result;
      if (size >= MAX_RECORD_BYTES) {
        throw new Unreadable(
          `a record is larger than ${MAX_RECORD_BYTES >> 20} MB`,
          'Check for a quote or bracket that is never closed, and that the file has the format that its name says.',
        );
      }
    }
  } catch (error) {
    throw error instanceof Unreadable ? badInput(place(path, line + (error.line ?? 0)), error) : error;
  }
}

function refuseName(path: string): never {
  throw new DreyError('BAD_INPUT', `Cannot tell the format of ${path} from its name.`, {
    hint: `Name it ${EXTENSIONS}, or pass { format: 'ndjson' }, 'json' or 'csv'.`,
  });
}

/** Caught, because measuring each record's depth would slow all the others. */
const isStackOverflow = (error: unknown) => error instanceof RangeError && error.message.includes('call stack');

const place = (path: string, line: number) => `${path}, line ${line + 1}`;

function badInput(where: string, { message, hint }: Unreadable): DreyError {
  return new DreyError('BAD_INPUT', `${where}: ${message}.`, { hint });
}
