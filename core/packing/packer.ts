import { serialize } from 'node:v8';
import { Code, keysCheck, literal, MAX_SHAPE_KEYS } from '../codegen.ts';
import { DreyError } from '../errors.ts';
import { Words } from '../keys/words.ts';
import { isPlainObject, MAX_VALUE_DEPTH } from '../schema/json.ts';
import * as tags from './tags.ts';

/** Beyond so many lists of keys, objects are taken to be dictionaries. */
const MAX_SHAPES = 256;

interface Shape {
  /** Packs an object if it has exactly this shape's keys, and says whether it did. */
  pack(value: object, depth: number): boolean;
}

/** Writes values. It needs no schema: it compiles a writer for each list of keys that it meets. */
export class Packer extends Words {
  /** The lists of keys so far. Whoever unpacks needs them. */
  readonly shapes: (readonly string[])[] = [];
  /** The key of the record that is packed next, if that is ASCII text. Most records hold their key, and it is not written twice. */
  key = '';
  private readonly byFirstKey = new Map<string | undefined, Shape[]>();
  /** The last shape at each depth, which is nearly always the next. */
  private readonly recent: Shape[] = [];

  pack(value: unknown, depth = 0): void {
    if (typeof value === 'object' && value !== null) {
      if (value.constructor !== Object || !this.recent[depth]?.pack(value, depth)) this.packObject(value, depth);
    } else if (typeof value === 'number') this.packNumber(value);
    else if (typeof value === 'string') this.packText(value);
    else if (typeof value === 'boolean') this.push(value ? tags.TRUE : tags.FALSE);
    else if (value == null) this.push(value === null ? tags.NULL : tags.UNDEFINED);
    else if (typeof value === 'bigint') {
      this.push(tags.BIGINT);
      this.packText(String(value));
    } else throw cannotPack(`a ${typeof value}`);
  }

  packNumber(value: number): void {
    if ((value | 0) !== value || (value === 0 && 1 / value < 0)) {
      this.packFloat(tags.FLOAT, value);
      return;
    }
    this.reserve(2);
    this.words[this.end] = tags.INT;
    this.words[this.end + 1] = value;
    this.end += 2;
  }

  packText(text: string): void {
    if (text === this.key && text !== '') {
      this.push(tags.KEY);
      return;
    }
    const at = this.end;
    this.push(tags.TEXT);
    if (this.pushText(text) !== text.length) this.words[at] = tags.WIDE_TEXT;
  }

  private packFloat(tag: number, value: number): void {
    this.reserve(3);
    this.words[this.end] = tag;
    this.view.setFloat64(4 * (this.end + 1), value, true);
    this.end += 3;
  }

  private packObject(value: object, depth: number): void {
    if (depth >= MAX_VALUE_DEPTH) throw cannotPack(`itself, or more than ${MAX_VALUE_DEPTH} levels`);
    if (Array.isArray(value)) this.packAll(tags.ARRAY, value, depth);
    else if (isPlainObject(value)) this.packPlain(value, depth);
    else if (value instanceof Date) this.packFloat(tags.DATE, value.getTime());
    else if (value instanceof Set) this.packAll(tags.SET, [...value], depth);
    else if (value instanceof Map) this.packAll(tags.MAP, [...value].flat(), depth);
    else if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) {
      this.push(tags.BINARY);
      this.pushBytes(serialize(value));
    } else throw cannotPack(`an instance of ${value.constructor?.name}`);
  }

  private packAll(tag: number, members: readonly unknown[], depth: number): void {
    this.push(tag);
    this.push(members.length);
    for (let index = 0; index < members.length; index++) this.pack(members[index], depth + 1);
  }

  private packPlain(value: object, depth: number): void {
    const keys = Object.keys(value);
    const candidates = this.byFirstKey.get(keys[0]) ?? [];
    let shape = candidates.find((candidate) => candidate.pack(value, depth));
    if (!shape && this.shapes.length < MAX_SHAPES && keys.length <= MAX_SHAPE_KEYS && !keys.includes('__proto__')) {
      shape = this.compile(keys);
      this.byFirstKey.set(keys[0], [...candidates, shape]);
      if (!shape.pack(value, depth)) shape = undefined; // it inherits keys
    }
    if (shape) this.recent[depth] = shape;
    else this.packAll(tags.ENTRIES, Object.entries(value).flat(), depth);
  }

  private compile(keys: readonly string[]): Shape {
    const code = new Code();
    const out = code.ref(this);
    const resume = (left: number) => `${out}.reserve(${2 * left}); words = ${out}.words; end = ${out}.end;`;
    const fields = keys.map(
      (key, index) => `member = value[${literal(key)}];
        if (typeof member === 'number' && (member | 0) === member && !Object.is(member, -0)) {
          words[end++] = ${tags.INT};
          words[end++] = member;
        } else {
          ${out}.end = end;
          if (typeof member === 'string') ${out}.packText(member);
          else if (typeof member === 'number') ${out}.packNumber(member);
          else ${out}.pack(member, depth + 1);
          ${resume(keys.length - index)}
        }`,
    );
    return code.compile(`{ pack(value, depth) {
      ${keysCheck(code, 'value', keys, 'return false;')}
      let member, words, end;
      ${resume(keys.length + 1)}
      words[end++] = ${tags.SHAPE + this.shapes.push(keys) - 1};
      ${fields.join('\n')}
      ${out}.end = end;
      return true;
    } }`);
  }
}

function cannotPack(what: string): DreyError {
  return new DreyError('BAD_VALUE', `a record holds ${what}, so it cannot go to another thread.`, {
    hint: 'Emit plain data, or give the stream a schema with z.codec for the class: returns(schema).',
  });
}
