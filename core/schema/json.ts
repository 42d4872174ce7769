// Free-form values as JSON text. What JSON lacks is written as an object with one tagged key, such as
// {"$date": "2027-01-02T00:00:00.000Z"}, so that everything comes back as it went in and SQL can still read the rest.

export const MAX_VALUE_DEPTH = 500;

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  // Objects from another realm, such as a test runner's sandbox, have their own Object.prototype.
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Copies an object through `convert`. Unlike assignment, this keeps a key named `__proto__` as data. */
export function mapValues<From, To>(
  object: Readonly<Record<string, From>>,
  convert: (value: From, key: string) => To,
): Record<string, To> {
  const result: Record<string, unknown> = { ...object };
  for (const key in result) result[key] = convert(result[key] as From, key);
  return result as Record<string, To>;
}

/** Says what in `value` cannot be stored, if anything. */
export function jsonProblem(value: unknown, depth = 0): string | undefined {
  if (typeof value === 'function' || typeof value === 'symbol') return `it holds a ${typeof value}`;
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return undefined;
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'it holds an invalid date' : undefined;
  if (depth >= MAX_VALUE_DEPTH) return `it contains itself, or is nested more than ${MAX_VALUE_DEPTH} deep`;
  const isCollection = Array.isArray(value) || value instanceof Map || value instanceof Set;
  if (!isCollection && !isPlainObject(value)) return `it holds an instance of ${value.constructor?.name}`;
  for (const member of isCollection ? value : Object.values(value)) {
    const problem = jsonProblem(member, depth + 1);
    if (problem !== undefined) return problem;
  }
  return undefined;
}

export function toJson(value: unknown): string {
  // SQL refuses JSON that spells half a surrogate pair, so the half is left for the text column to escape.
  return JSON.stringify(tag(value)).replace(/\\\\|\\ud[89a-f]../g, (spelt) =>
    spelt.length > 2 ? JSON.parse(`"${spelt}"`) : spelt,
  );
}

export function fromJson(text: string): unknown {
  const parsed = JSON.parse(text);
  return text.includes('"$') ? untag(parsed) : parsed;
}

const REVIVERS: Record<string, (content: never) => unknown> = {
  $undefined: () => undefined,
  $number: Number,
  $bigint: BigInt,
  $date: (text: string) => new Date(text),
  $bytes: (text: string) => new Uint8Array(Buffer.from(text, 'base64')),
  $set: (members: unknown[]) => new Set(members.map(untag)),
  $map: (entries: unknown[]) => new Map(entries.map(untag) as [unknown, unknown][]),
  $object: (object: Record<string, unknown>) => mapValues(object, untag),
};

function tagOf(object: object): string | undefined {
  const keys = Object.keys(object);
  return keys.length === 1 && Object.hasOwn(REVIVERS, keys[0]!) ? keys[0] : undefined;
}

function tag(value: unknown): unknown {
  if (value === undefined) return { $undefined: true };
  if (typeof value === 'bigint') return { $bigint: String(value) };
  if (Object.is(value, -0)) return { $number: '-0' };
  if (typeof value === 'number' && !Number.isFinite(value)) return { $number: String(value) };
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return Array.from(value, tag);
  if (value instanceof Date) return { $date: value.toISOString() };
  if (value instanceof Uint8Array) return { $bytes: Buffer.from(value).toString('base64') };
  if (value instanceof Set) return { $set: Array.from(value, tag) };
  if (value instanceof Map) return { $map: Array.from(value, tag) };
  const object = mapValues(value as Record<string, unknown>, tag);
  return tagOf(object) === undefined ? object : { $object: object };
}

/** For JSON that has been parsed already. */
export function untag(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(untag);
  if (!isPlainObject(value)) return value;
  const name = tagOf(value);
  return name === undefined ? mapValues(value, untag) : REVIVERS[name]!(value[name] as never);
}
