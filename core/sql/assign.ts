// SQL can only assign whole columns. This puts a value that was assigned to a field, such as `value.count`, in its place.
import { type ColumnType, childTypes } from '../columns/column.ts';
import { DreyError, show } from '../errors.ts';
import { isPlainObject } from '../schema/json.ts';
import { JSON_NULL } from './from-sql.ts';
import { distinctNames, folded } from './names.ts';

/** `whole` is a struct, a map or JSON, as a query gives it. Assigning NULL to what is not there changes nothing. */
export type SetField = (whole: unknown, value: unknown) => unknown;

export function fieldSetter(type: ColumnType, path: readonly string[]): SetField {
  const [step, ...rest] = path;
  if (step === undefined) return (_, value) => value;
  if (type.kind === 'nullish') return fieldSetter(type.fields[0]!.type, path);
  if (type.kind === 'map') {
    const setInner = fieldSetter(childTypes(type.element)[1]!, rest);
    return (whole, value) => {
      const map = new Map(whole as Map<unknown, unknown> | undefined);
      const key = [...map.keys()].find((each) => String(each) === step) ?? step;
      return value === null && !map.has(key) ? whole : map.set(key, setInner(map.get(key), value));
    };
  }
  const [name, inner] = memberOf(type, step);
  const setInner = fieldSetter(inner, rest);
  return (whole, value) => {
    const member = isPlainObject(whole) && Object.hasOwn(whole, name) ? whole[name] : undefined;
    if (value === null && member === undefined) return whole;
    if (whole != null && whole !== JSON_NULL && !isPlainObject(whole)) {
      throw new DreyError('BAD_VALUE', `Cannot set "${step}" in ${show(whole)}, which has no fields.`, {
        hint: 'Leave such rows out with WHERE, or assign the whole value.',
      });
    }
    return { ...((whole ?? blank(type)) as object), [name]: setInner(member, value) };
  };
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
