// A savepoint's tables as one types them in a query. DuckDB is not needed to list them.
import type { ColumnField } from '../columns/column.ts';
import type { SqlTable } from './catalog.ts';
import { asTyped, distinctNames, folded } from './names.ts';

export interface ColumnOutline {
  /** A struct is given as its fields, such as `value.count`. */
  readonly name: string;
  readonly sql: string;
}

export interface TableOutline {
  /** `uid.state`, or the name of a table about the whole savepoint. */
  readonly name: string;
  readonly sql: string;
  /** Without its schema, where that is enough. */
  readonly shortSql: string;
  readonly rows: number;
  readonly columns: readonly ColumnOutline[];
}

export function outlinesOf(tables: readonly SqlTable[]): TableOutline[] {
  return tables.map((table) => {
    const { schema, name, source, rows, fields } = table;
    const sql = asTyped(schema === undefined ? [name] : [schema, name]);
    const isUnique = tables.every((other) => other === table || folded(other.name) !== folded(name));
    return {
      name: source?.name ?? name,
      sql,
      shortSql: isUnique ? asTyped([name]) : sql,
      rows,
      columns: columnsOf(fields),
    };
  });
}

export function columnsOf(fields: readonly ColumnField[], parent: readonly string[] = []): ColumnOutline[] {
  return distinctNames(fields.map(({ name }) => name)).flatMap((name, index) => {
    const [{ type }, path] = [fields[index]!, [...parent, name]];
    return type.kind === 'struct' && type.fields.length > 0
      ? columnsOf(type.fields, path)
      : { name: path.join('.'), sql: asTyped(path) };
  });
}
