import { bytesOf } from '../columns/column.ts';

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
