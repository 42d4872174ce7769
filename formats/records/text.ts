// From a file's bytes to its lines. Lines are found before decoding, so that each has an exact position in bytes.
import { TextDecoder } from 'node:util';
import { type Units, Unreadable } from './format.ts';

export const LF = 0x0a;
export const CR = 0x0d;

const ENCODING_HINT =
  "Save the file as UTF-8, or name its encoding: { encoding: 'windows-1252' } or { encoding: 'utf-16le' }.";

export class Encoding {
  readonly unitBytes: 1 | 2;
  private readonly name: string;
  private readonly decoder: TextDecoder;

  constructor(label = 'utf-8') {
    this.name = new TextDecoder(label).encoding;
    this.unitBytes = this.name.startsWith('utf-16') ? 2 : 1;
    this.decoder = new TextDecoder(this.unitBytes === 2 ? 'utf-16le' : label, { fatal: true, ignoreBOM: true });
  }

  units(bytes: Buffer): Units {
    if (this.unitBytes === 1) return bytes;
    if (bytes.length % 2 !== 0) throw new Unreadable('the file is cut short, or is not UTF-16', ENCODING_HINT);
    const units = new Uint16Array(bytes.length / 2);
    const copy = Buffer.from(units.buffer);
    copy.set(bytes);
    if (this.name === 'utf-16be') copy.swap16();
    return units;
  }

  /** The length of the byte-order mark. Refuses what cannot be text in this encoding. */
  textStart(head: Units): number {
    if (head.subarray(0, 4).includes(0)) throw new Unreadable('this is UTF-16, or not text at all', ENCODING_HINT);
    const mark = this.unitBytes === 2 ? [0xfeff] : [0xef, 0xbb, 0xbf];
    return mark.every((unit, index) => head[index] === unit) ? mark.length : 0;
  }

  decode(units: Units): string {
    try {
      // Some versions of Node take windows-1252 for Latin-1, and so lose € and curly quotes, except when streaming.
      return this.decoder.decode(units, { stream: this.name === 'windows-1252' });
    } catch {
      const lenient = new TextDecoder(this.decoder.encoding).decode(units);
      const line = lenient.slice(0, lenient.indexOf('\ufffd')).split(/\r\n?|\n/).length - 1;
      throw new Unreadable(`the text is not ${this.name.toUpperCase()}`, ENCODING_HINT, line);
    }
  }
}

/** Cuts one file's text at its line ends: LF and CRLF, or CR in a file that has no LF. */
export class Lines {
  /** Where the text begins, after any byte-order mark. */
  readonly start: number;
  private readonly lineEnd: number;

  constructor(
    head: Units,
    readonly encoding: Encoding,
  ) {
    this.start = encoding.textStart(head);
    // A CR at the very end may be half of a CRLF.
    this.lineEnd = !head.includes(LF) && head.subarray(0, -1).includes(CR) ? CR : LF;
  }

  /** The text of the whole lines, each ended by `\n`, and the units that they cover. */
  whole(input: Units, isLast: boolean): { text: string; units: number } {
    const units = isLast ? input.length : input.lastIndexOf(this.lineEnd) + 1;
    const text = this.encoding.decode(input.subarray(0, units));
    if (!text.includes('\r')) return { text, units };
    return { text: this.lineEnd === CR ? text.replaceAll('\r', '\n') : text.replace(/\r(?=\n|$)/g, ''), units };
  }

  /** The position after the first `lines` line ends, or the end. */
  skip(input: Units, lines: number): number {
    let at = 0;
    for (let line = 0; line < lines; line++) at = input.indexOf(this.lineEnd, at) + 1 || input.length;
    return at;
  }

  count(input: Units): number {
    let lines = 0;
    for (let at = 0; (at = input.indexOf(this.lineEnd, at) + 1) > 0; ) lines++;
    return lines;
  }
}

export function countNewlines(text: string): number {
  let count = 0;
  for (let at = 0; (at = text.indexOf('\n', at) + 1) > 0; ) count++;
  return count;
}
