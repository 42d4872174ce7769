// SQL can only assign whole columns. This puts a value that was assigned to a field, such as `value.count`, in its place.
import { type ColumnType, childTypes } from '../columns/column.ts';
import { DreyError, show } from '../errors.ts';
import { isPlainObject } from '../schema/json.ts';
import { JSON_NULL } from './from-sql.ts';
import { distinctNames, folded } from './names.ts';

/** `whole` is a struct, a map or JSON, as a query gives it. Assigning NULL to what is not there changes nothing. */
export function withField(whole: unknown, type: ColumnType, path: readonly string[], value: unknown): unknown {
  const [step, ...rest] = path;
  if (step === undefined) return value;
  if (type.kind === 'nullish') return withField(whole, type.fields[0]!.type, path, value);
  if (type.kind === 'map') {
    const map = new Map(whole as Map<unknown, unknown> | undefined);
    const key = [...map.keys()].find((each) => String(each) === step) ?? step;
    if (value === null && !map.has(key)) return whole;
    return map.set(key, withField(map.get(key), childTypes(type.element)[1]!, rest, value));
  }
  const [name, inner] = memberOf(type, step);
  const member = isPlainObject(whole) && Object.hasOwn(whole, name) ? whole[name] : undefined;
  if (value === null && member === undefined) return whole;
  if (whole != null && whole !== JSON_NULL && !isPlainObject(whole)) {
    throw new DreyError('BAD_VALUE', `Cannot set "${step}" in ${show(whole)}, which has no fields.`, {
      hint: 'Leave such rows out with WHERE, or assign the whole value.',
    });
  }
  return { ...((whole ?? blank(type)) as object), [name]: withField(member, inner, rest, value) };
}

const namesOf = (type: ColumnType) => ('fields' in type ? distinctNames(type.fields.map(({ name }) => name)) : []);

/** With every field, and in order, since a tuple's items are taken by their place. */
const blank = (type: ColumnType) => Object.fromEntries(namesOf(type).map((name) => [name, null]));

/** Case is ignored in the names of a struct's fields, but not in JSON. */
function memberOf(type: ColumnType, step: string): [name: string, type: ColumnType] {
  if (type.kind !== 'struct') return [step, type];
  const names = namesOf(type);
  const index = names.findIndex((name) => folded(name) === folded(step));
  return [names[index]!, type.fields[index]!.type];
}
