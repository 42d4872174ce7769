import { bytesOf } from '../columns/column.ts';

/** A growable run of 32-bit words, with one cursor for writing (`end`) and one for reading (`at`). */
export class Words {
  words: Int32Array;
  bytes: Buffer;
  end = 0;
  at = 0;

  constructor(words: Int32Array = new Int32Array(256)) {
    this.words = words;
    this.bytes = bytesOf(words);
  }

  /** Makes room for `count` more words. */
  reserve(count: number): void {
    if (this.end + count <= this.words.length) return;
    const larger = new Int32Array(Math.max(this.end + count, Math.ceil(1.5 * this.words.length)));
    larger.set(this.words.subarray(0, this.end));
    this.words = larger;
    this.bytes = bytesOf(larger);
  }

  push(word: number): void {
    this.reserve(1);
    this.words[this.end++] = word;
  }

  next(): number {
    return this.words[this.at++]!;
  }
}

/** Encoded keys, one after another. Key `i` lies between `bounds[i]` and `bounds[i + 1]`. */
export class KeyList extends Words {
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
