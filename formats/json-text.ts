import { MAX_VALUE_DEPTH } from '../core/schema/json.ts';

/**
 * JSON for other programs to read. Beyond `JSON.stringify`, it loses nothing: a bigint is a bare exact number, a Set
 * an array, a Map an object (an array of pairs if its keys are objects), bytes are base64, and NaN is `"NaN"`.
 */
export function jsonText(value: unknown): string {
  const isTree = typeof value === 'object' && !(value instanceof Date);
  return (isTree && isOrdinary(value, 0) ? JSON.stringify(value) : spell(value)) ?? 'null';
}

function isOrdinary(value: unknown, depth: number): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object' || value === null) return typeof value !== 'bigint';
  if (depth > MAX_VALUE_DEPTH) return true; // most likely a cycle, which JSON.stringify reports well
  if (Array.isArray(value)) return value.every((element) => isOrdinary(element, depth + 1));
  if (value.constructor !== Object) return value instanceof Date;
  for (const key in value) if (!isOrdinary((value as Record<string, unknown>)[key], depth + 1)) return false;
  return true;
}

function spell(value: unknown): string | undefined {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'number') return Number.isFinite(value) ? `${value}` : `"${value}"`;
  if (typeof value === 'bigint') return `${value}`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (value instanceof Uint8Array) return `"${Buffer.from(value).toString('base64')}"`;
  if ('toJSON' in value && typeof value.toJSON === 'function') return spell(value.toJSON());
  if (!(Symbol.iterator in value)) return spellObject(value as Record<string, unknown>);
  if (value instanceof Map && [...value.keys()].every((key) => typeof key !== 'object')) return spellMap(value);
  return `[${Array.from(value as Iterable<unknown>, (member) => spell(member) ?? 'null')}]`;
}

const MAY_NEED_ESCAPES = /[^ !#-[\]-\ud7ff]/;

function quote(text: string): string {
  return MAY_NEED_ESCAPES.test(text) ? JSON.stringify(text) : `"${text}"`;
}

/** The same few field names come in every row. */
const labels = new Map<string, string>();
const MAX_LABELS = 1000;

function labelOf(name: string): string {
  let label = labels.get(name);
  if (label === undefined) {
    if (labels.size === MAX_LABELS) labels.clear();
    labels.set(name, (label = `${JSON.stringify(name)}:`));
  }
  return label;
}

function withMember(members: string, name: string, value: unknown): string {
  const text = spell(value);
  return text === undefined ? members : (members === '' ? '' : `${members},`) + labelOf(name) + text;
}

function spellObject(object: Record<string, unknown>): string {
  let members = '';
  for (const name in object) members = withMember(members, name, object[name]);
  return `{${members}}`;
}

function spellMap(map: Map<unknown, unknown>): string {
  let members = '';
  for (const [key, value] of map) members = withMember(members, String(key), value);
  return `{${members}}`;
}
