import { DreyError } from '../errors.ts';
import { isPlainObject } from '../schema/json.ts';

const refuse = {
  value() {
    throw new DreyError('INVALID_JOB', 'A Map or Set that all subtasks share was changed.', {
      hint: 'It is frozen. Change a copy, and in broadcast state put() that.',
    });
  },
};
const MAP_WRITES = { set: refuse, delete: refuse, clear: refuse };
const SET_WRITES = { add: refuse, delete: refuse, clear: refuse };

/** Freezes a value and all that it holds. Says whether nothing in it can change now; a date or bytes still can. */
export function deepFreeze(value: unknown): boolean {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return true;
  const isCollection = value instanceof Map || value instanceof Set;
  if (!isCollection && !Array.isArray(value) && !isPlainObject(value)) return false;
  if (isCollection) Object.defineProperties(value, value instanceof Map ? MAP_WRITES : SET_WRITES);
  Object.freeze(value);
  let isWhole = true;
  for (const member of isCollection ? value : Object.values(value)) if (!deepFreeze(member)) isWhole = false;
  return isWhole;
}
