import { TextDecoder } from 'node:util';
import type { z } from 'zod';

export interface RecordOptions<T = unknown> {
  /** Checks each record, and turns text into the numbers, dates and other types that it names. */
  readonly schema?: z.ZodType<T>;
  /** The default follows the file's extension. */
  readonly format?: 'ndjson' | 'json' | 'csv';
  /** The default is `'utf-8'`. Single-byte encodings such as `'windows-1252'` work too. */
  readonly encoding?: string;
  /** CSV only. The default is whichever of `,` `;` tab and `|` the header uses. */
  readonly separator?: string;
  /** CSV only. Needed where the file leaves it open whether `1,234` is above a thousand. */
  readonly decimalMark?: '.' | ',';
  /** Needed for dates such as `01/02/2027`. */
  readonly dateOrder?: 'day-first' | 'month-first';
}

/** The whole records at the start of some bytes. Each is parsed only when asked for. */
export interface Block {
  /** How much of the input they cover. */
  readonly bytes: number;
  readonly lines: number;
  readonly length: number;
  /** Undefined for an empty row. */
  at(index: number): unknown;
  /** Counted from 0 at the start of the block. */
  lineOf(index: number): number;
}

/** Reads the records of one file. */
export interface RecordFormat {
  /** Where the records begin, after any header. */
  readonly start: { readonly bytes: number; readonly lines: number };
  /** Whether a record ends only with its line. */
  readonly isLineBased: boolean;
  /** Covers no bytes where it needs more of them, or, if `isLast`, where nothing is left. */
  parse(bytes: Buffer, isLast: boolean): Block;
}

/** What is wrong with a piece of input. Whoever knows the file adds its name. */
export class Unreadable extends Error {
  constructor(
    message: string,
    readonly hint = 'Correct or remove that record, or change the schema to accept it.',
    /** Counted from 0 at the start of the block, where the fault is not in one record. */
    readonly line?: number,
  ) {
    super(message);
  }
}

export const LF = 0x0a;
export const CR = 0x0d;

/** Cuts a file's bytes at line ends, and decodes them. */
export class LineDecoder {
  /** The size of the byte-order mark. */
  readonly start: number;
  readonly lineEnd: number;
  private readonly decoder: TextDecoder;

  constructor(head: Buffer, encoding = 'utf-8') {
    this.decoder = new TextDecoder(encoding, { fatal: true, ignoreBOM: true });
    this.start = head.subarray(0, 3).equals(Buffer.from('\ufeff')) ? 3 : 0;
    this.lineEnd = head.includes(CR) && !head.includes(LF) ? CR : LF;
  }

  /** The text of the whole lines, each ended by `\n`, and the bytes that they cover. */
  wholeLines(bytes: Buffer, isLast: boolean): { text: string; size: number } {
    const size = isLast ? bytes.length : bytes.lastIndexOf(this.lineEnd) + 1;
    const text = this.decode(bytes.subarray(0, size));
    return { text: text.includes('\r') ? text.replaceAll(this.lineEnd === CR ? '\r' : '\r\n', '\n') : text, size };
  }

  /** The position after the first `lines` line ends, or the end. */
  skipLines(bytes: Buffer, lines: number): number {
    let at = 0;
    for (let line = 0; line < lines; line++) at = bytes.indexOf(this.lineEnd, at) + 1 || bytes.length;
    return at;
  }

  countLines(bytes: Buffer): number {
    let lines = 0;
    for (let at = 0; (at = bytes.indexOf(this.lineEnd, at) + 1) > 0; ) lines++;
    return lines;
  }

  decode(bytes: Buffer): string {
    try {
      return this.decoder.decode(bytes);
    } catch {
      const lenient = new TextDecoder(this.decoder.encoding).decode(bytes);
      throw new Unreadable(
        `the text is not ${this.decoder.encoding.toUpperCase()}`,
        "Save the file as UTF-8, or name its encoding: fileSource(path, { encoding: 'windows-1252' }).",
        countNewlines(lenient.slice(0, lenient.indexOf('\ufffd'))),
      );
    }
  }
}

export function countNewlines(text: string): number {
  let count = 0;
  for (let at = 0; (at = text.indexOf('\n', at) + 1) > 0; ) count++;
  return count;
}
