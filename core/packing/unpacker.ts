import { deserialize } from 'node:v8';
import { Code, literal } from '../codegen.ts';
import { readAscii, readText } from '../columns/text.ts';
import { Words } from '../keys/words.ts';
import * as tags from './tags.ts';

/** Reads what a `Packer` wrote. */
export class Unpacker extends Words {
  /** Where the key of the record that is unpacked next lies among the words. */
  keyAt = 0;
  private readonly builders: (() => object)[] = [];

  /** `shapes` are the packer's, and may grow. */
  constructor(readonly shapes: (readonly string[])[] = []) {
    super();
  }

  begin(words: Int32Array, at: number): void {
    this.use(words);
    this.at = at;
    this.end = words.length;
  }

  /** For bytes that may not lie at the start of a word. */
  beginCopy(bytes: Uint8Array): void {
    this.end = this.at = 0;
    this.reserve(bytes.length >> 2);
    this.bytes.set(bytes);
    this.end = bytes.length >> 2;
  }

  unpack(): unknown {
    const tag = this.words[this.at++]!;
    if (tag >= tags.SHAPE) return (this.builders[tag - tags.SHAPE] ??= this.compile(tag - tags.SHAPE))();
    return tag === tags.INT ? this.words[this.at++] : this.unpackOther(tag);
  }

  /** `at` is where its length is. */
  textAt(at: number): string {
    return readAscii(this.bytes, 4 * (at + 1), this.words[at]!);
  }

  private unpackOther(tag: number): unknown {
    switch (tag) {
      case tags.TEXT:
        return this.textAt((this.skipBytes() >> 2) - 1);
      case tags.KEY:
        return this.textAt(this.keyAt);
      case tags.FLOAT:
        return this.unpackFloat();
      case tags.DATE:
        return new Date(this.unpackFloat());
      case tags.UNDEFINED:
        return undefined;
      case tags.NULL:
        return null;
      case tags.FALSE:
      case tags.TRUE:
        return tag === tags.TRUE;
      case tags.BIGINT:
        return BigInt(this.unpack() as string);
      case tags.ARRAY:
        return this.unpackAll();
      case tags.SET:
        return new Set(this.unpackAll());
      case tags.MAP:
        return new Map(this.unpackPairs());
      case tags.ENTRIES:
        return Object.fromEntries(this.unpackPairs());
    }
    const length = this.words[this.at]!;
    const start = this.skipBytes();
    if (tag === tags.WIDE_TEXT) return readText(this.bytes, start, start + length);
    return deserialize(new Uint8Array(this.bytes.subarray(start, start + length))); // the result shares this copy
  }

  private unpackFloat(): number {
    return this.view.getFloat64(4 * ((this.at += 2) - 2), true);
  }

  private unpackAll(): unknown[] {
    const members = [];
    for (let left = this.next(); left > 0; left--) members.push(this.unpack());
    return members;
  }

  private unpackPairs(): [unknown, unknown][] {
    return Array.from({ length: this.next() / 2 }, () => [this.unpack(), this.unpack()]);
  }

  private compile(shape: number): () => object {
    const code = new Code();
    const from = code.ref(this);
    const member = `(tag = words[at]) === ${tags.INT} ? words[(at += 2) - 1]
      : tag === ${tags.KEY} ? (at++, ${from}.textAt(${from}.keyAt))
      : (${from}.at = at, member = ${from}.unpack(), at = ${from}.at, member)`;
    return code.compile(`() => {
      let { words, at } = ${from}, tag, member;
      const object = { ${this.shapes[shape]!.map((key) => `${literal(key)}: ${member}`)} };
      ${from}.at = at;
      return object;
    }`);
  }
}
