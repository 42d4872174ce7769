import { bytesOf } from '../columns/column.ts';
import { MAX_BYTES_PER_UNIT, SHORT_TEXT, writeText } from '../columns/text.ts';

export const wordsFor = (byteLength: number) => (byteLength + 3) >> 2;

/** A growable run of 32-bit words, with one cursor for writing (`end`) and one for reading (`at`). */
export class Words {
  declare words: Int32Array;
  declare bytes: Buffer;
  declare view: DataView;
  end = 0;
  at = 0;

  constructor(words: Int32Array = new Int32Array(256)) {
    this.use(words);
  }

  /** Makes room for `count` more words. */
  reserve(count: number): void {
    if (this.end + count > this.words.length) this.enlarge(count);
  }

  /** Appends some words of `from`. */
  append(from: Int32Array, start: number, length: number): void {
    this.reserve(length);
    const { words, end } = this;
    for (let index = 0; index < length; index++) words[end + index] = from[start + index]!;
    this.end = end + length;
  }

  /** Appends a text's length in bytes and its bytes, and gives that length. */
  pushText(text: string): number {
    const { length } = text;
    if (length > SHORT_TEXT || this.end + 2 + (length >> 2) > this.words.length) return this.pushAnyText(text);
    const { words } = this;
    let at = this.end;
    let allBits = 0;
    let index = 0;
    words[at++] = length;
    for (; index + 3 < length; index += 4) {
      const a = text.charCodeAt(index);
      const b = text.charCodeAt(index + 1);
      const c = text.charCodeAt(index + 2);
      const d = text.charCodeAt(index + 3);
      allBits |= a | b | c | d;
      words[at++] = a | (b << 8) | (c << 16) | (d << 24);
    }
    let last = 0;
    for (let back = length - 1; back >= index; back--) {
      const unit = text.charCodeAt(back);
      allBits |= unit;
      last = (last << 8) | unit;
    }
    if (allBits >= 0x80) return this.pushAnyText(text);
    words[at] = last;
    this.end += 1 + wordsFor(length);
    return length;
  }

  pushBytes(bytes: Uint8Array): void {
    this.reserve(1 + wordsFor(bytes.length));
    this.bytes.set(bytes, 4 * (this.end + 1));
    this.endBytes(bytes.length);
  }

  /** Ends a run of bytes that was written after the place for its length, and pads it with zeros. */
  endBytes(length: number): void {
    this.words[this.end] = length;
    this.end += 1 + wordsFor(length);
    if ((length & 3) !== 0) this.words[this.end - 1]! &= (1 << (8 * (length & 3))) - 1;
  }

  /** Moves past a length and that many bytes, and gives where they start. */
  skipBytes(): number {
    const start = 4 * (this.at + 1);
    this.at += 1 + wordsFor(this.words[this.at]!);
    return start;
  }

  push(word: number): void {
    this.reserve(1);
    this.words[this.end++] = word;
  }

  next(): number {
    return this.words[this.at++]!;
  }

  protected use(words: Int32Array): void {
    this.words = words;
    this.bytes = bytesOf(words);
    this.view = new DataView(words.buffer, words.byteOffset, words.byteLength);
  }

  private pushAnyText(text: string): number {
    this.reserve(2 + wordsFor(text.length * MAX_BYTES_PER_UNIT));
    const start = 4 * (this.end + 1);
    const length = writeText(text, this.bytes, start) - start;
    this.endBytes(length);
    return length;
  }

  private enlarge(count: number): void {
    const larger = new Int32Array(Math.max(this.end + count, Math.ceil(1.5 * this.words.length)));
    larger.set(this.words.subarray(0, this.end));
    this.use(larger);
  }
}

/** Encoded keys, one after another. Key `i` lies between `bounds[i]` and `bounds[i + 1]`. */
export interface Keys {
  readonly words: Int32Array;
  readonly bounds: Int32Array;
  readonly count: number;
}

export class KeyList extends Words implements Keys {
  readonly bounds: Int32Array;
  count = 0;

  constructor(capacity: number, wordCapacity = 4 * capacity) {
    super(new Int32Array(wordCapacity));
    this.bounds = new Int32Array(capacity + 1);
  }

  /** Ends the key that was just written. */
  seal(): void {
    this.bounds[++this.count] = this.end;
  }

  clear(): void {
    this.count = 0;
    this.end = 0;
  }
}
