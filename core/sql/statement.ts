// Takes an UPDATE, DELETE or INSERT apart, as far as is needed to aim it at a copy of its table. DuckDB parses the rest.
import { DreyError } from '../errors.ts';
import { pathName, quoted } from './names.ts';

export interface Statement {
  readonly verb: 'update' | 'delete' | 'insert';
  /** The table, with or without its schema. */
  readonly target: readonly string[];
  /** The fields, such as `['value', 'count']`, that it may assign. It reads and writes each as a column named by `pathName`. */
  readonly paths: readonly (readonly string[])[];
  /** A query for the rows that it can touch, where they follow from its own table alone. */
  readonly selection?: string;
  readonly inserted?: InsertedQuery;
  aimedAt(table: string): string;
}

/** The query that an INSERT takes its rows from. */
export interface InsertedQuery {
  /** What stands between the table and the query. */
  readonly head: string;
  readonly query: string;
  /** Of the columns that it fills. Absent where it fills all in order. */
  readonly names?: readonly string[] | 'its own';
}

const COMMENT = String.raw`--[^\n]*|/\*[^]*?\*/`;
const TEXT = String.raw`\be'(?:[^'\\]|\\[^]|'')*'|'[^']*'|\$(?<tag>\w*)\$[^]*?\$\k<tag>\$`;
const NAME = String.raw`(?:"[^"]*")+|[\p{L}_][\p{L}\d_$]*`;
const TOKEN = new RegExp(`${COMMENT}|${TEXT}|${NAME}|\\S`, 'giu');

const isName = (token = '') => /^["\p{L}_]/u.test(token) && !token.endsWith("'");
const unquoted = (token: string) => (token.startsWith('"') ? token.slice(1, -1).replaceAll('""', '"') : token);

const tokensOf = (sql: string) => [...sql.matchAll(TOKEN)].filter(([token]) => !/^(--|\/\*)/.test(token));

/** The statements that a semicolon has ended, and the one that has only begun, if any. */
export function splitStatements(script: string): { statements: string[]; rest: string } {
  const statements: string[] = [];
  let start: number | undefined;
  for (const { 0: token, index } of tokensOf(script)) {
    const isUnclosed = token === "'" || token === '"' || (token === '/' && script[index + 1] === '*');
    if (token !== ';') start ??= index;
    if (isUnclosed) break;
    if (token !== ';' || start === undefined) continue;
    statements.push(script.slice(start, index));
    start = undefined;
  }
  return { statements, rest: start === undefined ? '' : script.slice(start) };
}

export function parseStatement(sql: string): Statement {
  const tokens = tokensOf(sql);
  while (tokens.at(-1)?.[0] === ';') tokens.pop();
  const word = (index: number) => tokens[index]?.[0].toLowerCase();
  /** The dotted name that begins at a token, and the index after it. */
  const pathAt = (first: number) => {
    let end = first + 1;
    while (word(end) === '.' && isName(word(end + 1))) end += 2;
    const path = tokens.slice(first, end).flatMap(([token], index) => (index % 2 === 0 ? [unquoted(token)] : []));
    return { path, start: tokens[first]!.index, stop: tokens[end - 1]!.index + tokens[end - 1]![0].length, end };
  };

  const verb = word(0) as Statement['verb'];
  const first = verb === 'update' ? 1 : ['delete from', 'insert into'].includes(`${verb} ${word(1)}`) ? 2 : -1;
  if (!isName(word(first)) || tokens.some(([token]) => token === ';')) {
    throw new DreyError('SQL_FAILED', `This is not one UPDATE, DELETE or INSERT: ${sql}`, {
      hint: 'Begin with UPDATE table, DELETE FROM table or INSERT INTO table, and give each statement its own --sql.',
    });
  }
  const target = pathAt(first);
  const fields: ReturnType<typeof pathAt>[] = [];
  const clauses = new Map<string, number>();
  for (let [index, depth] = [target.end, 0]; index < tokens.length - 1; index++) {
    depth += Number('([{'.includes(word(index)!)) - Number(')]}'.includes(word(index)!));
    if (depth === 0 && word(index - 1) !== '.' && !clauses.has(word(index)!))
      clauses.set(word(index)!, tokens[index]!.index);
    if (verb !== 'update' || depth > 0 || (word(index) !== 'set' && word(index) !== ',')) continue;
    const field = pathAt(index + 1);
    if (field.path.length > 1 && word(field.end) === '=') fields.push(field);
  }
  const last = tokens.at(-1)!;
  const [where, end] = [clauses.get('where'), last.index + last[0].length];
  const isAlone = verb !== 'insert' && where !== undefined && !clauses.has('from') && !clauses.has('using');
  return {
    verb,
    selection: isAlone
      ? `FROM ${sql.slice(target.start, clauses.get('set') ?? where)} ${sql.slice(where, end)}`
      : undefined,
    inserted: verb === 'insert' ? insertedQuery(sql.slice(target.stop, end)) : undefined,
    target: target.path,
    paths: fields.map(({ path }) => path),
    aimedAt: (table) =>
      [
        { ...target, text: table },
        ...fields.map((field) => ({ ...field, text: quoted(pathName(field.path)) })),
      ].reduceRight((text, part) => text.slice(0, part.start) + part.text + text.slice(part.stop), sql.slice(0, end)),
  };
}

/** `rest` is what follows the table. VALUES are no such query: they take their types from the table. */
function insertedQuery(rest: string): InsertedQuery | undefined {
  const tokens = tokensOf(rest);
  const words = tokens.map(([token]) => token.toLowerCase());
  let first = words.findIndex((word) => ['select', 'from', 'with', 'values'].includes(word));
  if (first < 0 || words[first] === 'values') return undefined;
  while (words[first - 1] === '(') first--;
  const [open, close] = ['(', ')'].map((bracket) => words.slice(0, first).indexOf(bracket)) as [number, number];
  const listed = open < 0 ? undefined : tokens.slice(open + 1, close).filter(([token]) => token !== ',');
  const isByName = words.slice(0, first).some((word, index) => word === 'by' && words[index + 1] === 'name');
  const start = tokens[first]!.index;
  return {
    head: rest.slice(0, start),
    query: rest.slice(start),
    names: isByName ? 'its own' : listed?.map(([token]) => unquoted(token)),
  };
}
