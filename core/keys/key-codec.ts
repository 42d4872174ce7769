// A key as 32-bit words. Equal keys have equal words, and no key's words begin another's.
//   text, bytes: length in bytes | the bytes, padded with zeros      64-bit values: low | high
//   optional or nullable: 0 undefined, 1 null, 2 and the value       object, tuple: the fields in order
//   collections: the count | the members                             union: the variant's number | the variant
import { Code, property } from '../codegen.ts';
import { columnCodec } from '../columns/codec.ts';
import { type Column, type ColumnType, viewOf } from '../columns/column.ts';
import { fromHalves, highHalf } from '../columns/numbers.ts';
import { readText } from '../columns/text.ts';
import { DreyError } from '../errors.ts';
import { objectCode } from '../schema/copy.ts';
import { Instant, instantOf } from '../schema/instant.ts';
import { fromJson, toJson } from '../schema/json.ts';
import {
  baseOf,
  childrenOf,
  describeType,
  type MaybeType,
  type Type,
  tagsOf,
  type UnionType,
} from '../schema/types.ts';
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

const NO_KEYS = ['json', 'array', 'set', 'record', 'map', 'union'];

/** Refuses a type that cannot be a key. */
export function keyCodec(type: Type): KeyCodec {
  refuseAsKey(type, type);
  return anyKeyCodec(type);
}

function refuseAsKey(type: Type, root: Type): void {
  if (type.codec || NO_KEYS.includes(type.kind) || (type.kind === 'maybe' && type === root)) {
    const reason = type.codec ? ': it uses a codec' : '';
    throw new DreyError('INVALID_SCHEMA', `${describeType(root)} cannot be a key${reason}.`, {
      hint: 'A key is a string, number, boolean, date, decimal, enum or bytes, or an object or tuple of those.',
    });
  }
  for (const child of childrenOf(type)) refuseAsKey(child, root);
}

/** For keys that no job could have, such as Flink's. Sets and maps are equal only in the same order. */
export function anyKeyCodec(type: Type): KeyCodec {
  const words = wordCodec(type);
  const columns = columnCodec(type);
  const codec = { ...words, columnType: columns.columnType };
  if (type.kind === 'string') return { ...codec, fromColumn: textKeysFromColumn, toColumn: textKeysToColumn };
  return {
    ...codec,
    fromColumn(column) {
      if (type.kind === 'date' || type.kind === 'int64') return longKeysFromColumn(column);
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
  return !['object', 'tuple', 'date', 'instant', 'bytes'].includes(type.kind);
}

function wordCodec(type: Type): WordCodec {
  if (type.codec) return via(wordCodec({ ...type, codec: undefined }), type.codec.encode, type.codec.decode);
  switch (type.kind) {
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
    case 'instant':
      return via(
        wordCodec({ kind: 'tuple', items: [{ kind: 'int64' }, { kind: 'int32' }] }),
        (date: Date) => [instantOf(date).seconds, instantOf(date).nanos],
        ([seconds, nanos]: [bigint, number]) => new Instant(seconds, nanos),
      );
    case 'json':
      return via(textCodec, toJson, fromJson);
    case 'enum':
      return wordCodec(baseOf(type));
    case 'object':
    case 'tuple':
      return compositeCodec(type);
    case 'maybe':
      return maybeCodec(type);
    case 'array':
      return listCodec(type.element);
    case 'set':
      return via(listCodec(type.element), Array.from, (members: unknown[]) => new Set(members));
    case 'record':
      return via(listCodec({ kind: 'tuple', items: childrenOf(type) }), Object.entries, Object.fromEntries);
    case 'map':
      return via(listCodec({ kind: 'tuple', items: childrenOf(type) }), Array.from, (entries: []) => new Map(entries));
    case 'union':
      return unionCodec(type);
  }
}

function via(inner: WordCodec, encode: (key: never) => unknown, decode: (stored: never) => unknown): WordCodec {
  return {
    write: (key, out) => inner.write(encode(key as never), out),
    read: (from) => decode(inner.read(from) as never),
    hashCode: inner.hashCode,
  };
}

function listCodec(type: Type): WordCodec<unknown[]> {
  const element = wordCodec(type);
  const each = <T>(from: Words, read: (from: Words) => T) => Array.from({ length: from.next() }, () => read(from));
  return {
    write(elements, out) {
      out.push(elements.length);
      for (const member of elements) element.write(member, out);
    },
    read: (from) => each(from, element.read),
    hashCode: (from) => each(from, element.hashCode).reduce((hash, code) => (Math.imul(hash, 31) + code) | 0, 1),
  };
}

function unionCodec(union: UnionType): WordCodec<Record<string, unknown>> {
  const variants = union.variants.map(wordCodec);
  const tags = union.variants.map((variant): readonly unknown[] => tagsOf(union, variant));
  return {
    write(key, out) {
      const index = tags.findIndex((members) => members.includes(key[union.discriminator]));
      out.push(index);
      variants[index]!.write(key, out);
    },
    read: (from) => variants[from.next()]!.read(from) as Record<string, unknown>,
    hashCode: (from) => variants[from.next()]!.hashCode(from),
  };
}

const textCodec: WordCodec<string> = {
  write: (text, out) => out.pushText(text),
  read(from) {
    const length = from.words[from.at]!;
    const start = from.skipBytes();
    return readText(from.bytes, start, start + length);
  },
  hashCode(from) {
    const { words, at } = from;
    const length = words[at]!;
    const wholeEnd = at + 1 + (length >> 2);
    let hash = 0;
    let allBits = 0;
    for (let index = at + 1; index < wholeEnd; index++) {
      const word = words[index]!;
      const four = 31 * (31 * (31 * (word & 0xff) + ((word >> 8) & 0xff)) + ((word >> 16) & 0xff)) + (word >>> 24);
      hash = (Math.imul(hash, 31 ** 4) + four) | 0;
      allBits |= word;
    }
    for (let shift = 0; shift < 8 * (length & 3); shift += 8) {
      hash = (Math.imul(hash, 31) + ((words[wholeEnd]! >> shift) & 0xff)) | 0;
      allBits |= words[wholeEnd]!;
    }
    if ((allBits & 0x80808080) !== 0) return hashCodeOfText(textCodec.read(from));
    from.skipBytes();
    return hash;
  },
};

function hashCodeOfText(text: string): number {
  let hash = 0;
  for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) | 0;
  return hash;
}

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

function maybeCodec(type: MaybeType): WordCodec {
  const inner = wordCodec(type.inner);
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
function compositeCodec(type: Type): WordCodec {
  const code = new Code();
  const parts = childrenOf(type).map((part) => code.ref(wordCodec(part)));
  const reads = parts.map((part) => `${part}.read(from)`);
  const fieldOf = (index: number) =>
    type.kind === 'object' ? property('key', type.fields[index]!.name) : `key[${index}]`;
  return code.compile(`{
    write(key, out) { ${parts.map((part, index) => `${part}.write(${fieldOf(index)}, out);`).join(' ')} },
    read: (from) => ${type.kind === 'object' ? objectCode(code, type.fields, (_, index) => reads[index]!) : `[${reads}]`},
    hashCode: (from) => ${parts.reduce((hash, part) => `(Math.imul(${hash}, 31) + ${part}.hashCode(from)) | 0`, '0')},
  }`);
}

/** Exact even for a time that no `Date` holds. */
function longKeysFromColumn({ length, values }: Column): KeyList {
  const [keys, halves] = [new KeyList(length, 2 * length), viewOf(Int32Array, values!)];
  for (let row = 0; row < length; row++) {
    keys.append(halves, 2 * row, 2);
    keys.seal();
  }
  return keys;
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
