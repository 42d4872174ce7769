// DuckDB holds all the rows of an INSERT until it ends, but hands over those of a query as they come. So an INSERT that
// takes its rows from a query is run as that query.
import { folded, quoted } from './names.ts';
import type { QueryOptions, SqlSession } from './session.ts';
import type { InsertedQuery } from './statement.ts';

/** A query for the rows that the INSERT would add to `table`, which has these `columns`. */
export async function insertedRows(
  session: SqlSession,
  { head, query, names }: InsertedQuery,
  table: string,
  columns: readonly string[],
  options: QueryOptions,
): Promise<string> {
  // With no rows, so that DuckDB still refuses columns that do not match.
  await session.execute(`INSERT INTO ${table} ${head} FROM (${query}) LIMIT 0`, options);
  const aliases = names === 'its own' ? '' : `(${(names ?? columns).map(quoted).join(', ')})`;
  const source = `FROM (${query}) given${aliases}`;
  const given = (await session.execute(`${source} LIMIT 0`, options)).map(({ name }) => folded(name));
  const casts = columns.map((name) => {
    const value = given.includes(folded(name)) ? `given.${quoted(name)}` : 'NULL';
    return `cast_to_type(${value}, (SELECT own.${quoted(name)} FROM ${table} own)) AS ${quoted(name)}`;
  });
  return `SELECT ${casts.join(', ')} ${source}`;
}
