import { Code, keysCheck, literal, MAX_SHAPE_KEYS, property } from '../codegen.ts';
import { DreyError } from '../errors.ts';
import { copyInstant, Instant } from './instant.ts';
import { MAX_VALUE_DEPTH, mapValues } from './json.ts';
import { type Field, mayBeAbsent, someType, type Type, tagsOf } from './types.ts';

export type Copy = <T>(value: T) => T;

/** Where a type has a codec, a copy may go from the job's own value to the stored one, or back. */
export type Direction = 'encode' | 'decode';

/** A deep copy for values that are known to fit `type`. */
export function compileCopy(type: Type, only?: Direction): Copy {
  const code = new Code();
  return code.compile(`(value) => ${copyCode(code, type, 'value', only)}`);
}

/** Turns values to plain data and back, if the type has a codec anywhere. */
export function plainForm(type: Type | undefined): Record<Direction, Copy> | undefined {
  if (!type || !someType(type, ({ codec }) => codec !== undefined)) return undefined;
  return { encode: compileCopy(type, 'encode'), decode: compileCopy(type, 'decode') };
}

/** An expression for a deep copy of the expression `v`, which must be cheap to repeat. */
export function copyCode(code: Code, type: Type, v: string, only?: Direction): string {
  if (type.codec) {
    const copy = code.ref(compileCopy({ ...type, codec: undefined }, only));
    const [encode, decode] = (['encode', 'decode'] as const).map((step) =>
      (only ?? step) === step ? code.ref(type.codec![step]) : '',
    );
    return `${decode}(${copy}(${encode}(${v})))`;
  }
  const copyOf = (part: Type) => code.ref(compileCopy(part, only));
  switch (type.kind) {
    case 'int32':
      return `(${v} | 0)`;
    case 'uint32':
    case 'int53':
      return `(${v} + 0)`; // integers have no negative zero
    case 'date':
      return `new Date(${v}.getTime())`;
    case 'instant':
      return `${code.ref(copyInstant)}(${v})`;
    case 'bytes':
      return `new Uint8Array(${v})`;
    case 'json':
      return `${code.ref(copyAny)}(${v})`;
    case 'maybe':
      return `(${v} == null ? ${v} : ${copyCode(code, type.inner, v, only)})`;
    case 'object':
      return objectCode(code, type.fields, (field) => copyCode(code, field.type, property(v, field.name), only));
    case 'tuple':
      return `[${type.items.map((item, index) => copyCode(code, item, `${v}[${index}]`, only)).join(', ')}]`;
    case 'array':
      return `${v}.map(${copyOf(type.element)})`;
    case 'set':
      return `((from) => { const to = new Set(); for (const each of from) to.add(${copyOf(type.element)}(each)); return to; })(${v})`;
    case 'record':
      return `${code.ref(mapValues)}(${v}, ${copyOf(type.value)})`;
    case 'map':
      return `((from) => {
        const to = new Map();
        for (const each of from) to.set(${copyOf(type.key)}(each[0]), ${copyOf(type.value)}(each[1]));
        return to;
      })(${v})`;
    case 'union': {
      const tag = property(v, type.discriminator);
      const cases = type.variants.map(
        (variant) => `${code.ref(tagsOf(type, variant))}.includes(${tag}) ? ${copyOf(variant)}(${v})`,
      );
      return `(${cases.join(' : ')} : undefined)`;
    }
    default:
      return v;
  }
}

/**
 * As `copyCode`, but it writes into `spent`, an earlier copy or undefined, as far as that has the same shape. A new copy
 * that replaces an old one would be moved twice by the garbage collector, and leave the old as garbage.
 */
export function recopyCode(code: Code, type: Type, v: string, spent: string): string {
  const own = new Code();
  const into = (part: Type, from: string, to: string) => `${to} = ${recopyCode(own, part, from, to)};`;
  const recopy = (fits: string, fill: string) => {
    const source = `(from, to) => { if (!(${fits})) return ${copyCode(own, type, 'from')}; ${fill} return to; }`;
    return `${code.ref(own.compile(source))}(${v}, ${spent})`;
  };
  if (type.kind === 'array' && !type.codec) {
    const each = into(type.element, 'from[index]', 'to[index]');
    return recopy('to?.length === from.length', `for (let index = 0; index < from.length; index++) ${each}`);
  }
  if (type.kind === 'object' && !type.codec && !type.fields.some((field) => mayBeAbsent(field.type))) {
    const fields = type.fields.map(({ name, type }) => into(type, property('from', name), `to[${literal(name)}]`));
    return recopy('to !== undefined', fields.join(' '));
  }
  return copyCode(code, type, v);
}

/** An expression for an object with these fields, in order. An optional field that is undefined is left out. */
export function objectCode(
  code: Code,
  fields: readonly Field[],
  valueCode: (field: Field, index: number) => string,
): string {
  const values = fields.map(valueCode);
  if (!fields.some((field) => mayBeAbsent(field.type))) {
    return `({ ${fields.map((field, index) => `${literal(field.name)}: ${values[index]}`).join(', ')} })`;
  }
  const assignments = fields.map(
    ({ name, type }, index) =>
      `${mayBeAbsent(type) ? `if (f${index} !== undefined) ` : ''}object[${literal(name)}] = f${index};`,
  );
  const parameters = fields.map((_, index) => `f${index}`).join(', ');
  const build = new Code().compile(`(${parameters}) => { const object = {}; ${assignments.join(' ')} return object; }`);
  return `${code.ref(build)}(${values.join(', ')})`;
}

/** A deep copy of a value that has no schema. Instances keep their class. */
export function copyAny<T>(value: T, depth = 0): T {
  if (typeof value !== 'object' || value === null) return value;
  if (depth >= MAX_VALUE_DEPTH) {
    throw new DreyError('BAD_VALUE', `A record contains itself, or is nested more than ${MAX_VALUE_DEPTH} deep.`, {
      hint: 'Records are copied on their way through a job, so they must be trees. Emit only the fields that you need.',
    });
  }
  const copy = (member: unknown) => copyAny(member, depth + 1);
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Object.prototype) return mapValues(value as Record<string, unknown>, copy) as T;
  if (Array.isArray(value)) return value.map(copy) as T;
  if (value instanceof Date) return (value instanceof Instant ? copyInstant(value) : new Date(value.getTime())) as T;
  if (value instanceof Set) return new Set(Array.from(value, copy)) as T;
  if (value instanceof Map) return new Map(Array.from(value, copy) as [unknown, unknown][]) as T;
  if (Buffer.isBuffer(value)) return Buffer.from(value) as T;
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return structuredClone(value);
  // An instance that shows no fields, such as a URL or an Error, keeps its data where no copy can reach.
  if (value instanceof Error || (prototype !== null && Object.keys(value).length === 0)) return value;
  return Object.setPrototypeOf(mapValues(value as Record<string, unknown>, copy), prototype);
}

/** As `copyAny`, with fast paths of its own for the shapes that one place in a job meets. */
export function compileCopyAny(): Copy {
  const code = new Code();
  const slow = code.ref(copyAny);
  const anyShape = code.compile<Copy>(`(value) => {
    const copy = { ...value };
    for (const key in copy) {
      const member = copy[key];
      if (typeof member === 'object' && member !== null) copy[key] = ${slow}(member, 1);
    }
    return copy;
  }`);
  const plain = {
    copy(first: object): unknown {
      const keys = Object.keys(first);
      plain.copy = keys.length > MAX_SHAPE_KEYS || keys.includes('__proto__') ? anyShape : copyOfShape(keys, anyShape);
      return plain.copy(first);
    },
  };
  return code.compile(`(value) => {
    if (typeof value !== 'object' || value === null) return value;
    return value.constructor === Object ? ${code.ref(plain)}.copy(value) : ${slow}(value);
  }`);
}

function copyOfShape(keys: readonly string[], otherwise: Copy): Copy {
  const code = new Code();
  const fields = keys.map(
    (key) =>
      `${literal(key)}: typeof (member = value[${literal(key)}]) === 'object' ? ${code.ref(copyAny)}(member, 1) : member`,
  );
  return code.compile(`(value) => {
    ${keysCheck(code, 'value', keys, `return ${code.ref(otherwise)}(value);`)}
    let member;
    return { ${fields} };
  }`);
}
