// A JavaScript string can hold half a surrogate pair, as `'😀'.slice(0, 1)` does, and UTF-8 cannot. Such a half is
// stored as U+FDD0, which Unicode reserves for private signals, and four hex digits. So is U+FDD0 itself.
import { isAscii } from 'node:buffer';
import { Code } from '../codegen.ts';
import { bytesOf, type Column } from './column.ts';

const NEEDS_ESCAPE = /[\p{Surrogate}\ufdd0]/gu;
const ESCAPED = /\ufdd0(d[89a-f][\da-f]{2}|fdd0)/g;

/** The most bytes that one UTF-16 unit becomes. */
export const MAX_BYTES_PER_UNIT = 7;

/** Up to this length, a loop is faster than a call to native code. */
export const SHORT_TEXT = 40;

export function escapeText(text: string): string {
  return text.replace(NEEDS_ESCAPE, (unit) => `\ufdd0${unit.charCodeAt(0).toString(16)}`);
}

/** Writes `text` at `at`, where there must be room, and returns the position after it. */
export function writeText(text: string, bytes: Buffer, at: number): number {
  if (text.length <= SHORT_TEXT) {
    let index = 0;
    for (let unit: number; index < text.length && (unit = text.charCodeAt(index)) < 0x80; index++) {
      bytes[at + index] = unit;
    }
    if (index === text.length) return at + index;
  }
  const length = bytes.write(text, at);
  return at + (length === text.length ? length : bytes.write(escapeText(text), at));
}

type ReadAscii = (bytes: Buffer, start: number) => string;

/** By length. One call that is given every character is several times faster than a call to native code. */
const asciiReaders = new Array<ReadAscii | undefined>(SHORT_TEXT + 1).fill(undefined);

function asciiReader(length: number): ReadAscii {
  const units = Array.from({ length }, (_, index) => `bytes[start + ${index}]`);
  return new Code().compile(`(bytes, start) => String.fromCharCode(${units})`);
}

/** For bytes that are known to be ASCII. */
export function readAscii(bytes: Buffer, start: number, length: number): string {
  if (length > SHORT_TEXT) return bytes.toString('latin1', start, start + length);
  return (asciiReaders[length] ??= asciiReader(length))(bytes, start);
}

export function readText(bytes: Buffer, start: number, end: number): string {
  if (end - start <= SHORT_TEXT) {
    let allBits = 0;
    for (let index = start; index < end; index++) allBits |= bytes[index]!;
    if (allBits < 0x80) return readAscii(bytes, start, end - start);
  }
  const text = bytes.toString('utf8', start, end);
  if (text.length === end - start) return text;
  return text.replace(ESCAPED, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
}

/** A missing string is written as an empty one. */
export function textsToColumn(texts: readonly (string | null | undefined)[]): Column {
  const offsets = new Int32Array(texts.length + 1);
  let bytes = Buffer.allocUnsafeSlow(16 * texts.length);
  let end = 0;
  for (let row = 0; row < texts.length; row++) {
    const text = texts[row] ?? '';
    const needed = end + text.length * MAX_BYTES_PER_UNIT;
    if (needed > bytes.length) {
      const larger = Buffer.allocUnsafeSlow(needed + bytes.length);
      bytes.copy(larger, 0, 0, end);
      bytes = larger;
    }
    offsets[row + 1] = end = writeText(text, bytes, end);
  }
  return { length: texts.length, offsets, values: bytes.subarray(0, end) };
}

export function columnToTexts({ length, offsets, values }: Column): string[] {
  const bytes = bytesOf(values!);
  const all = isAscii(bytes) ? bytes.toString('latin1') : undefined; // slicing one string beats decoding each
  const texts = new Array<string>(length);
  for (let row = 0; row < length; row++) {
    const start = offsets![row]!;
    const end = offsets![row + 1]!;
    texts[row] = all === undefined ? readText(bytes, start, end) : all.slice(start, end);
  }
  return texts;
}

export function columnToBytes({ length, offsets, values }: Column): Uint8Array[] {
  return Array.from({ length }, (_, row) => new Uint8Array(values!.subarray(offsets![row], offsets![row + 1])));
}
