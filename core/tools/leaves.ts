import type { Batch, Column } from '../columns/column.ts';
import type { Field, Type } from '../schema/types.ts';

/** A column, or a field of one that is an object, such as `value.count`. */
export interface Leaf extends Field {
  of(batch: Batch): Column;
}

/** A field `a.b` must not get the name of the field `b` of `a`. */
const stepOf = ({ name }: Field) => (/[."]/.test(name) ? JSON.stringify(name) : name);

export function leavesOf(fields: readonly Field[]): Leaf[] {
  const below = (name: string, type: Type, of: Leaf['of']): Leaf[] =>
    type.kind === 'object' && type.fields.length > 0
      ? type.fields.flatMap((field, index) =>
          below(`${name}.${stepOf(field)}`, field.type, (batch) => of(batch).children![index]!),
        )
      : [{ name, type, of }];
  return fields.flatMap(({ name, type }) => below(name, type, ({ columns }) => columns[name]!));
}
