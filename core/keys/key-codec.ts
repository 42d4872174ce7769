// A key as 32-bit words. Equal keys have equal words, and no key's words begin another's.
//   text, bytes: length in bytes | the bytes, padded with zeros      64-bit values: low | high
//   optional or nullable: 0 undefined, 1 null, 2 and the value       object, tuple: the fields in order
import { Code, property } from '../codegen.ts';
import { columnCodec } from '../columns/codec.ts';
import type { Column, ColumnType } from '../columns/column.ts';
import { fromHalves, highHalf } from '../columns/numbers.ts';
import { readText } from '../columns/text.ts';
import { DreyError } from '../errors.ts';
import { objectCode } from '../schema/copy.ts';
import { baseOf, childrenOf, describeType, type MaybeType, type Type } from '../schema/types.ts';
import { KeyList, type Words, wordsFor } from './words.ts';

interface WordCodec<T = unknown> {
  /** Appends a key that fits the type. */
  write(key: T, out: Words): void;
  /** Reads the key at `from.at`, and moves past it. */
  read(from: Words): T;
  /** The same, giving Java's `hashCode` of the key. */
  hashCode(from: Words): number;
}

export interface KeyCodec extends WordCodec {
  readonly columnType: ColumnType;
  fromColumn(column: Column): KeyList;
  /** A column of the keys that begin at `starts`. */
  toColumn(from: Words, starts: Int32Array): Column;
}

/** Refuses a type that cannot be a key. */
export function keyCodec(type: Type): KeyCodec {
  const words = wordCodec(type, type);
  const columns = columnCodec(type);
  const codec = { ...words, columnType: columns.columnType };
  if (type.kind === 'string') return { ...codec, fromColumn: textKeysFromColumn, toColumn: textKeysToColumn };
  return {
    ...codec,
    fromColumn(column) {
      const keys = new KeyList(column.length);
      for (const key of columns.decode(column)) {
        codec.write(key, keys);
        keys.seal();
      }
      return keys;
    },
    toColumn(from, starts) {
      const keys = new Array(starts.length);
      for (let row = 0; row < starts.length; row++) {
        from.at = starts[row]!;
        keys[row] = codec.read(from);
      }
      return columns.encode(keys);
    },
  };
}

/** Whether JavaScript compares keys of this type by value. */
export function isPrimitiveKey(type: Type): boolean {
  return !['object', 'tuple', 'date', 'bytes'].includes(type.kind);
}

function wordCodec(type: Type, root: Type): WordCodec {
  switch (type.codec ? undefined : type.kind) {
    case 'string':
    case 'decimal':
      return textCodec;
    case 'bytes':
      return bytesCodec;
    case 'int32':
      return {
        write: (key: number, out) => out.push(key),
        read: (from) => from.next(),
        hashCode: (from) => from.next(),
      };
    case 'boolean':
      return {
        write: (key, out) => out.push(key ? 1231 : 1237),
        read: (from) => from.next() === 1231,
        hashCode: (from) => from.next(),
      };
    case 'uint32':
    case 'int53':
      return longCodec(Number);
    case 'date':
      return longCodec((millis) => new Date(millis));
    case 'int64':
      return viaBits(new BigInt64Array(1));
    case 'uint64':
      return viaBits(new BigUint64Array(1));
    case 'float64': {
      const bits = viaBits<number>(new Float64Array(1));
      return { ...bits, write: (key: number, out) => bits.write(key + 0, out) }; // -0 and 0 are one key
    }
  }
  if (!type.codec && type.kind === 'enum') return wordCodec(baseOf(type), root);
  if (!type.codec && (type.kind === 'object' || type.kind === 'tuple')) return compositeCodec(type, root);
  if (type.kind === 'maybe' && type !== root) return maybeCodec(type, root);
  const reason = type.codec ? ': it uses a codec' : '';
  throw new DreyError('INVALID_SCHEMA', `${describeType(root)} cannot be a key${reason}.`, {
    hint: 'A key is a string, number, boolean, date, decimal, enum or bytes, or an object or tuple of those.',
  });
}

const textCodec: WordCodec<string> = {
  write: (text, out) => out.pushText(text),
  read(from) {
    const length = from.words[from.at]!;
    const start = from.skipBytes();
    return readText(from.bytes, start, start + length);
  },
  hashCode(from) {
    const { bytes } = from;
    const length = from.words[from.at]!;
    const start = from.skipBytes();
    let hash = 0;
    let allBits = 0;
    for (let index = start; index < start + length; index++) {
      hash = (Math.imul(hash, 31) + bytes[index]!) | 0;
      allBits |= bytes[index]!;
    }
    if (allBits < 0x80) return hash;
    const text = readText(bytes, start, start + length);
    hash = 0;
    for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) | 0;
    return hash;
  },
};

const bytesCodec: WordCodec<Uint8Array> = {
  write: (key, out) => out.pushBytes(key),
  read(from) {
    const length = from.words[from.at]!;
    const start = from.skipBytes();
    return new Uint8Array(from.bytes.subarray(start, start + length));
  },
  hashCode: (from) => new Int8Array(bytesCodec.read(from)).reduce((hash, byte) => (Math.imul(hash, 31) + byte) | 0, 1),
};

const xorHalves = (from: Words) => from.next() ^ from.next();

function longCodec(revive: (integer: number) => unknown): WordCodec {
  return {
    write(key, out) {
      out.push(Number(key));
      out.push(highHalf(Number(key)));
    },
    read: (from) => revive(fromHalves(from.next(), from.next())),
    hashCode: xorHalves,
  };
}

function viaBits<T>(scratch: { [index: number]: T; buffer: ArrayBuffer }): WordCodec<T> {
  const halves = new Int32Array(scratch.buffer);
  return {
    write(key, out) {
      scratch[0] = key;
      out.push(halves[0]!);
      out.push(halves[1]!);
    },
    read(from) {
      halves[0] = from.next();
      halves[1] = from.next();
      return scratch[0]!;
    },
    hashCode: xorHalves,
  };
}

function maybeCodec(type: MaybeType, root: Type): WordCodec {
  const inner = wordCodec(type.inner, root);
  return {
    write(key, out) {
      out.push(key === undefined ? 0 : key === null ? 1 : 2);
      if (key != null) inner.write(key, out);
    },
    read(from) {
      const presence = from.next();
      return presence === 2 ? inner.read(from) : presence === 1 ? null : undefined;
    },
    hashCode: (from) => (from.next() === 2 ? inner.hashCode(from) : 0),
  };
}

/** Hashes as a Flink tuple does. */
function compositeCodec(type: Type, root: Type): WordCodec {
  const code = new Code();
  const parts = childrenOf(type).map((part) => code.ref(wordCodec(part, root)));
  const reads = parts.map((part) => `${part}.read(from)`);
  const fieldOf = (index: number) =>
    type.kind === 'object' ? property('key', type.fields[index]!.name) : `key[${index}]`;
  return code.compile(`{
    write(key, out) { ${parts.map((part, index) => `${part}.write(${fieldOf(index)}, out);`).join(' ')} },
    read: (from) => ${type.kind === 'object' ? objectCode(code, type.fields, (_, index) => reads[index]!) : `[${reads}]`},
    hashCode: (from) => ${parts.reduce((hash, part) => `(Math.imul(${hash}, 31) + ${part}.hashCode(from)) | 0`, '0')},
  }`);
}

// Text keys have the same bytes in a column as in words, so they move between the two without becoming strings.
// For runs as short as keys, a loop over words is faster than a call to native code.

function textKeysFromColumn({ length, offsets, values }: Column): KeyList {
  const keys = new KeyList(length, 2 * length + wordsFor(offsets![length]!));
  const padded = Buffer.concat([values!], offsets![length]! + 3); // the last word may reach past the last key
  const view = new DataView(padded.buffer, padded.byteOffset, padded.length);
  const { words } = keys;
  for (let row = 0; row < length; row++) {
    const start = offsets![row]!;
    const end = offsets![row + 1]!;
    for (let at = start, word = keys.end + 1; at < end; at += 4) words[word++] = view.getInt32(at, true);
    keys.endBytes(end - start);
    keys.seal();
  }
  return keys;
}

function textKeysToColumn({ words }: Words, starts: Int32Array): Column {
  const offsets = new Int32Array(starts.length + 1);
  for (let row = 0; row < starts.length; row++) offsets[row + 1] = offsets[row]! + words[starts[row]!]!;
  const size = offsets[starts.length]!;
  const view = new DataView(new ArrayBuffer(size + 3));
  for (let row = 0; row < starts.length; row++) {
    const end = offsets[row + 1]!;
    for (let at = offsets[row]!, word = starts[row]! + 1; at < end; at += 4) view.setInt32(at, words[word++]!, true);
  }
  return { length: starts.length, offsets, values: Buffer.from(view.buffer, 0, size) };
}
