// From a row of cells to a record.
import { Code } from '../../core/codegen.ts';
import { DreyError } from '../../core/errors.ts';
import { objectCode } from '../../core/schema/copy.ts';
import { type Field, mayBeAbsent, STRING, type Type, tagsOf, type UnionType } from '../../core/schema/types.ts';
import { columnsFor } from './csv-header.ts';
import { Unreadable } from './format.ts';
import { type Dialect, fromText, inField, tagField } from './revive.ts';

type Row = readonly string[];
export type RecordBuilder = (row: Row) => unknown;

/** The fields that need a column; undefined where the schema does not say. */
export function fieldsOf(type: Type): readonly Field[] | undefined {
  if (type.kind === 'object') return type.fields;
  if (type.kind === 'json' || type.kind === 'record') return undefined;
  if (type.kind === 'union') return fieldsOfUnion(type);
  throw new DreyError('INVALID_SCHEMA', 'The schema for a CSV file must be an object.', {
    hint: 'Write z.object({ ... }) with a field for each column that you need.',
  });
}

/** One field for each column that has a name. */
export function fieldsNamed(names: Row, type: Type): readonly Field[] {
  const cell = type.kind === 'record' ? type.value : STRING;
  return names.filter((name) => name !== '' && name !== '__proto__').map((name) => ({ name, type: cell }));
}

export function recordBuilder(names: Row, type: Type, fields: readonly Field[], dialect: Dialect): RecordBuilder {
  const columnOf = (name: string) => columnsFor(name, fields, names)[0];
  const objectBuilder = (members: readonly Field[]) => {
    const code = new Code();
    const cell = (field: Field) => {
      const column = columnOf(field.name);
      if (column !== undefined)
        return `${code.ref(inField(field.name, fromText(field.type, dialect)))}(row[${column}])`;
      return mayBeAbsent(field.type) ? 'undefined' : `${code.ref(refuseMissing)}(${code.ref(field.name)})`;
    };
    return code.compile<RecordBuilder>(`(row) => ${objectCode(code, members, cell)}`);
  };
  if (type.kind !== 'union') return objectBuilder(fields);

  // Each variant reads the cells in its own way. A row with an unknown tag keeps only that, for the schema to refuse.
  const withTagOnly = objectBuilder([tagField(type)]);
  const builders = new Map<unknown, RecordBuilder>();
  for (const variant of type.variants) {
    const build = objectBuilder(variant.fields);
    for (const tag of tagsOf(type, variant)) builders.set(tag, build);
  }
  return (row) => (builders.get((withTagOnly(row) as Record<string, unknown>)[type.discriminator]) ?? withTagOnly)(row);
}

function refuseMissing(field: string): never {
  throw new Unreadable(`the row needs a column "${field}", which the header does not have`, 'Add that column.');
}

/** A file may hold only some of the variants, so only the tag's column must be there. */
function fieldsOfUnion(union: UnionType): readonly Field[] {
  const types = new Map<string, Type>();
  for (const { name, type: inner } of union.variants.flatMap((variant) => variant.fields)) {
    types.set(name, { kind: 'maybe', inner, optional: true, nullable: false });
  }
  types.set(union.discriminator, tagField(union).type);
  return Array.from(types, ([name, type]) => ({ name, type }));
}
