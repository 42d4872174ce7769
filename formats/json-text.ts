import { MAX_VALUE_DEPTH } from '../core/schema/json.ts';

/**
 * JSON for other programs to read. Beyond `JSON.stringify`, it loses nothing: a bigint is a bare exact number, a Set
 * an array, a Map an object (an array of pairs if its keys are objects), bytes are base64, and NaN is `"NaN"`.
 */
export function jsonText(value: unknown): string {
  return (isOrdinary(value, 0) ? JSON.stringify(value) : spell(value)) ?? 'null';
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
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number' && !Number.isFinite(value)) return `"${value}"`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (value instanceof Uint8Array) return `"${Buffer.from(value).toString('base64')}"`;
  if ('toJSON' in value && typeof value.toJSON === 'function') return spell(value.toJSON());
  if (value instanceof Map && [...value.keys()].every((key) => typeof key !== 'object')) return spellEntries(value);
  if (Symbol.iterator in value)
    return `[${Array.from(value as Iterable<unknown>, (member) => spell(member) ?? 'null')}]`;
  return spellEntries(Object.entries(value));
}

function spellEntries(entries: Iterable<[unknown, unknown]>): string {
  const members = [];
  for (const [key, value] of entries) {
    const text = spell(value);
    if (text !== undefined) members.push(`${JSON.stringify(String(key))}:${text}`);
  }
  return `{${members}}`;
}
