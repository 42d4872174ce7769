// A value from a query as the value that a job would store. What cannot be one is left as it is, for a check to name.
import { unionColumns } from '../columns/codec.ts';
import { withScale } from '../schema/decimal.ts';
import { INFINITE_MICROS, instantOf, isInstant, parseInstant, sqlMicros } from '../schema/instant.ts';
import { isPlainObject, mapValues, untag } from '../schema/json.ts';
import { exactNumber } from '../schema/narrowing.ts';
import { baseOf, type Field, type Type, tagsOf, type UnionType } from '../schema/types.ts';
import { parseTime } from '../time.ts';
import { distinctNames, folded } from './names.ts';

/** SQL has one NULL for both null and undefined. The value that is being replaced, `before`, tells which is meant. */
export type FromSql = (value: unknown, before?: unknown) => unknown;

/** A JSON null, which unlike NULL never stands for undefined. */
export const JSON_NULL = Symbol('null');

type Members = Readonly<Record<string | number, unknown>> | undefined;

export const isWholeText = (value: unknown) => typeof value === 'string' && /^-?(0|[1-9]\d*)(\.0*)?$/.test(value);
const isNumberText = (value: unknown) =>
  typeof value === 'string' && /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(value);

export function fromSql(type: Type): FromSql {
  const convert = storedFromSql(type);
  const { codec } = type;
  return codec ? (value, before) => codec.decode(convert(value, before)) : convert;
}

function storedFromSql(type: Type): FromSql {
  switch (type.kind) {
    case 'string':
      return (value) => (typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : value);
    case 'boolean':
      return (value) => (value === 'true' ? true : value === 'false' ? false : value);
    case 'float64':
      return (value) => (isNumberText(value) ? Number(value) : exactNumber(value));
    case 'int32':
    case 'uint32':
    case 'int53':
      return (value) => (isWholeText(value) ? Number(value) : exactNumber(value));
    case 'int64':
    case 'uint64':
      return (value) =>
        isWholeText(value) || Number.isSafeInteger(value) ? BigInt(String(value).split('.')[0]!) : value;
    case 'decimal':
      return (value) => (value == null || typeof value === 'object' ? value : withScale(String(value), type.scale));
    case 'date':
      return dateFromSql;
    case 'instant':
      return instantFromSql;
    case 'bytes':
      return (value) => value;
    case 'json':
      return (value, before) => (value === null && before === undefined ? undefined : revived(withNumbers(value)));
    case 'enum':
      return storedFromSql(baseOf(type));
    case 'maybe': {
      const inner = fromSql(type.inner);
      return (value, before) => {
        if (value != null) return inner(value, before);
        return type.optional && (!type.nullable || before === undefined) ? undefined : null;
      };
    }
    case 'object':
      return objectFromSql(type.fields, distinctNames(type.fields.map(({ name }) => name)));
    case 'union':
      return unionFromSql(type);
    case 'tuple': {
      const items = type.items.map(fromSql);
      return (value, before) =>
        typeof value === 'object' && value !== null
          ? Object.values(value).map((item, index) =>
              items[index] ? items[index](item, (before as Members)?.[index]) : item,
            )
          : value;
    }
    case 'array':
    case 'set': {
      const element = fromSql(type.element);
      return (value, before) => {
        if (!Array.isArray(value)) return value;
        const earlier = [...((before as Iterable<unknown> | undefined) ?? [])];
        const elements = value.map((each, index) => element(each, earlier[index]));
        return type.kind === 'set' ? new Set(elements) : elements;
      };
    }
    case 'record':
    case 'map': {
      const [key, member] = [fromSql(type.key), fromSql(type.value)];
      return (value, before) => {
        if (typeof value !== 'object' || value === null) return value;
        const earlier = entriesOf(before ?? []);
        const entries = entriesOf(value).map(
          ([name, each], index) => [key(name, earlier[index]?.[0]), member(each, earlier[index]?.[1])] as const,
        );
        return type.kind === 'map' ? new Map(entries) : Object.fromEntries(entries);
      };
    }
  }
}

const INFINITIES = new Map<unknown, bigint>([
  ['infinity', INFINITE_MICROS],
  ['-infinity', -INFINITE_MICROS],
]);

/** SQL shows neither nanoseconds nor the furthest times, so a time that still looks as it did is kept as it was. */
function instantFromSql(value: unknown, before: unknown): unknown {
  const time = typeof value === 'string' ? (parseInstant(value) ?? value) : dateFromSql(value);
  if (!isInstant(before)) return time;
  const [was, now] = [instantOf(before), isInstant(time) ? instantOf(time) : undefined];
  const shown = now ? now.nanos % 1000 === 0 && sqlMicros(now.seconds, now.nanos) : INFINITIES.get(value);
  return shown === sqlMicros(was.seconds, was.nanos) ? before : time;
}

function dateFromSql(value: unknown): unknown {
  const time = typeof value === 'string' ? parseTime(value) : exactNumber(value);
  return Number.isInteger(time) ? new Date(time as number) : value;
}

/** Of a map, a struct, or a list of structs of a key and a value. */
function entriesOf(value: object): unknown[][] {
  if (value instanceof Map) return [...value];
  return Array.isArray(value) ? value.map((entry) => Object.values(entry ?? {})) : Object.entries(value);
}

/** JSON that only looks as if it had tags, such as `{"$bigint": "many"}`, is data. */
function revived(json: unknown): unknown {
  try {
    return untag(json);
  } catch {
    return json;
  }
}

function withNumbers(value: unknown): unknown {
  if (value === JSON_NULL) return null;
  if (Array.isArray(value)) return value.map(withNumbers);
  return isPlainObject(value) ? mapValues(value, withNumbers) : exactNumber(value);
}

/** `names` are what SQL calls the fields. One that is none of them is kept, unless it is NULL. */
function objectFromSql(fields: readonly Field[], names: readonly string[]): FromSql {
  const converters = fields.map(({ type }) => fromSql(type));
  const indexes = new Map(names.flatMap((name, index) => [name, folded(name)].map((each) => [each, index] as const)));
  return (value, before) => {
    if (!isPlainObject(value)) return value;
    const [given, strangers] = [new Array(fields.length), [] as [string, unknown][]];
    for (const name in value) {
      const index = indexes.get(name) ?? indexes.get(folded(name));
      if (index !== undefined) given[index] = value[name];
      else if (value[name] !== null) strangers.push([name, value[name]]);
    }
    const object: Record<string, unknown> = strangers.length > 0 ? Object.fromEntries(strangers) : {};
    for (const [index, { name, fallback }] of fields.entries()) {
      const earlier = before && Object.hasOwn(before, name) ? (before as Members)![name] : undefined;
      const member = given[index] === undefined && fallback ? fallback() : converters[index]!(given[index], earlier);
      if (member !== undefined) object[name] = member;
    }
    return object;
  };
}

function unionFromSql(union: UnionType): FromSql {
  const columns = unionColumns(union);
  const names = distinctNames(columns.map(({ name }) => name));
  const variants = new Map<unknown, FromSql>();
  for (const variant of union.variants) {
    const tags = tagsOf(union, variant);
    const nameOf = ({ name }: Field) =>
      names[columns.findIndex((column) => column.source === name && column.tags.has(tags[0]))]!;
    for (const tag of tags) variants.set(tag, objectFromSql(variant.fields, variant.fields.map(nameOf)));
  }
  return (value, before) => {
    const tag = exactNumber((value as Members)?.[names[0]!]);
    const isSameVariant = (before as Members)?.[union.discriminator] === tag;
    return variants.get(tag)?.(value, isSameVariant ? before : undefined) ?? value;
  };
}
