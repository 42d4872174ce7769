import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as duckdb from '@duckdb/node-api';
import native from '@duckdb/node-bindings';
import { escapeText } from '../columns/text.ts';
import { DreyError, messageOf, show } from '../errors.ts';
import { UID_HINT } from '../savepoint/state-tables.ts';
import type { SqlTable } from './catalog.ts';
import { type KeyLookup, keyLookupOf } from './key-lookup.ts';
import { asTyped, folded, quoted } from './names.ts';
import { vectorReader } from './results.ts';
import { SCAN_FUNCTION, scanFunction } from './scan.ts';

export interface SqlOptions {
  /** Lets queries read and write local files, as `read_csv` and `COPY` do. */
  readonly allowFiles?: boolean;
  /** What a sort, join or grouping may use before it spills to the temporary folder. The default is `'1GB'`. */
  readonly memoryLimit?: string;
}

export type SqlValue = string | number | bigint | boolean | Date | Uint8Array | null;
export type SqlParameters = readonly SqlValue[] | Readonly<Record<string, SqlValue>>;

export interface QueryOptions {
  readonly parameters?: SqlParameters;
  readonly signal?: AbortSignal;
  /** Hears how many rows have been read, of those in the tables that the query has begun to read (NaN if uncounted). */
  readonly onProgress?: (read: number, total: number) => void;
}

/** Some rows of a result, as one array of values for each column. */
export interface ResultBatch {
  readonly length: number;
  readonly columns: readonly (readonly unknown[])[];
}

export interface QueryResult {
  readonly columns: readonly { readonly name: string; readonly type: string }[];
  /** False for a statement such as CREATE, whose result only says that it was done. */
  readonly hasRows: boolean;
  /** Read it to its end, or break out of it: the next query waits for this one. */
  readonly batches: AsyncIterable<ResultBatch>;
}

interface Query extends QueryOptions {
  read: number;
  total: number;
  lookup?: KeyLookup;
  failure?: unknown;
}

/** Only blanks, semicolons and comments, for which DuckDB has no message. */
const NO_STATEMENT = /^(?:[\s;]|--[^\n]*(?![^\n])|\/\*(?:[^*]|\*(?!\/))*\*\/)*$/;

const ONLY_READS = /^\s*(select|from|with|describe|summarize|show|copy|\()[^;]*;?\s*$/i;

const HINTS = Object.entries({
  'Permission Error': 'To let a query use local files, pass --allow-files (allowFiles in a program).',
  'Out of Memory': 'Raise the limit with --memory-limit (memoryLimit in a program).',
  'Binder Error: Can only': 'A savepoint is read-only. "drey edit --sql" writes a changed one.',
  'Binder Error': 'DESCRIBE followed by a table lists its columns. The fields of a value are read as value.field.',
  'Parser Error': "The dialect is DuckDB's. Put a name in double quotes if it is a keyword or has odd characters.",
  'Conversion Error': 'TRY_CAST gives NULL for a value that cannot be converted.',
});

/** A DuckDB database whose views are the tables of one savepoint. It runs one query at a time. */
export class SqlSession {
  private query: Query = { read: 0, total: 0 };
  private turn: Promise<void> = Promise.resolve();
  private isOpen = true;
  /** A view or macro of the user's could give a table's name, or a function's, another meaning. */
  private mayHaveOwnNames = false;
  private pending: Promise<unknown> | undefined;

  private constructor(
    private readonly instance: duckdb.DuckDBInstance,
    private readonly connection: duckdb.DuckDBConnection,
    private readonly tables: readonly SqlTable[],
  ) {}

  /** Each of `others` is a database, whose name comes before those of its tables. */
  static async open(
    tables: readonly SqlTable[],
    { allowFiles = false, memoryLimit = '1GB' }: SqlOptions,
    others: Readonly<Record<string, readonly SqlTable[]>> = {},
  ): Promise<SqlSession> {
    if (!/^\d+(\.\d+)? ?[KMGT]i?B$/i.test(memoryLimit)) {
      throw new DreyError('INVALID_OPTION', `The memory limit is ${show(memoryLimit)}, which is not a size.`, {
        hint: "Write a number and a unit, such as '500MB' or '4GB'.",
      });
    }
    const instance = await duckdb.DuckDBInstance.create(':memory:', {
      autoinstall_known_extensions: 'false',
      autoload_known_extensions: 'false',
      temp_directory: join(tmpdir(), `drey-sql-${randomUUID()}`),
    });
    const session = new SqlSession(instance, await instance.connect(), tables);
    const all = [tables, ...Object.values(others)].flat();
    session.connection.registerTableFunction(
      scanFunction(all, {
        started(table) {
          const { query } = session;
          query.total += table.rows;
          return query.lookup?.table === table ? query.lookup.mayHold : undefined;
        },
        read: (rows) => session.query.onProgress?.((session.query.read += rows), session.query.total),
        failed: (error) => (session.query.failure = error),
      }),
    );
    const settings = [
      `SET memory_limit = ${duckdb.quotedString(memoryLimit)}`,
      "SET GLOBAL TimeZone = 'UTC'",
      ...(allowFiles ? [] : ['SET enable_external_access = false']),
      'SET lock_configuration = true',
    ];
    const views = [
      ...viewStatements(DATABASE, tables, all),
      `USE ${quoted(DATABASE)}`,
      'DETACH memory',
      ...Object.entries(others).flatMap(([name, own]) => viewStatements(name, own, all)),
    ];
    await session.step(() => session.connection.run([...views, ...settings].join(';\n')));
    return session;
  }

  /** `jsonNull` is what a JSON null is read as, for a caller that must tell it from NULL. */
  async run(sql: string, options: QueryOptions & { jsonNull?: unknown } = {}): Promise<QueryResult> {
    if (NO_STATEMENT.test(sql)) throw new DreyError('SQL_FAILED', 'The query is empty.', { hint: this.listTables() });
    const earlier = this.turn;
    let release = () => {};
    this.turn = new Promise((resolve) => (release = resolve));
    await earlier;
    this.query = { ...options, read: 0, total: 0 };
    let [repeating, opened]: [NodeJS.Timeout | undefined, duckdb.DuckDBResult | undefined] = [undefined, undefined];
    const interrupt = () => (repeating = this.keepInterrupting());
    options.signal?.addEventListener('abort', interrupt);
    const finish = () => {
      options.signal?.removeEventListener('abort', interrupt);
      clearInterval(repeating);
      if (repeating) this.interrupt(); // closing waits for whatever still runs
      opened?.closeSync();
      release();
    };
    try {
      this.query.lookup = await this.keyLookup(sql, options.parameters);
      this.mayHaveOwnNames ||= !ONLY_READS.test(sql);
      const result = await this.step(
        async () => (opened = await this.connection.stream(sql, toDuckDb(options.parameters))),
      );
      const types = result.columnTypes();
      const columns = result
        .deduplicatedColumnNames()
        .map((name, index) => ({ name, type: types[index]!.alias ?? String(types[index]) }));
      const hasRows = result.returnType === duckdb.ResultReturnType.QUERY_RESULT;
      return { columns, hasRows, batches: this.fetch(result, finish, options.jsonNull) };
    } catch (error) {
      finish();
      throw error;
    }
  }

  /** Which chunks a query needs, if it asks one table for given keys. */
  async keyLookup(sql: string, parameters?: SqlParameters): Promise<KeyLookup | undefined> {
    if (this.mayHaveOwnNames) return undefined;
    return this.step(() => keyLookupOf(this.connection, this.tables, sql, parameters));
  }

  /** Runs a statement for its effect, or for the columns of its result. */
  async execute(sql: string, options?: QueryOptions): Promise<QueryResult['columns']> {
    const { columns, batches } = await this.run(sql, options);
    for await (const _ of batches);
    return columns;
  }

  /** A process that exits during a scan hangs, so a running query is stopped and awaited. */
  async close(): Promise<void> {
    const repeating = this.keepInterrupting();
    await this.pending?.catch(() => {});
    clearInterval(repeating);
    this.isOpen = false;
    this.connection.closeSync();
    this.instance.closeSync();
  }

  private async *fetch(
    result: duckdb.DuckDBResult,
    finish: () => void,
    jsonNull: unknown,
  ): AsyncGenerator<ResultBatch> {
    try {
      const readers = result.columnTypes().map((type) => vectorReader(type, jsonNull));
      for (;;) {
        const next = await this.step(() => result.fetchChunk());
        if (!next?.rowCount) return;
        const { chunk, rowCount: length } = next;
        yield {
          length,
          columns: readers.map((read, index) => read(native.data_chunk_get_vector(chunk, index), length)),
        };
      }
    } finally {
      finish();
    }
  }

  /** DuckDB forgets an interrupt that comes just before a query has begun. */
  private keepInterrupting(): NodeJS.Timeout {
    this.interrupt();
    return setInterval(() => this.interrupt(), 5).unref();
  }

  private interrupt(): void {
    if (this.isOpen) this.connection.interrupt();
  }

  /** One call to DuckDB. A scan that failed or was stopped must never pass for one that ended. */
  private async step<T>(call: () => Promise<T>): Promise<T> {
    const { query } = this;
    try {
      query.signal?.throwIfAborted();
      const result = await (this.pending = call());
      query.signal?.throwIfAborted();
      if (query.failure) throw query.failure;
      return result as T;
    } catch (error) {
      if (query.signal?.aborted) throw new DreyError('STOPPED', 'The query was cancelled.');
      throw query.failure ?? this.explain(error);
    }
  }

  private explain(cause: unknown): DreyError {
    const message = messageOf(cause).replace(/^Failed to extract statements: /, '');
    const hint = HINTS.find(([start]) => message.startsWith(start))?.[1] ?? this.listTables();
    return new DreyError('SQL_FAILED', message, { hint, cause });
  }

  private listTables(): string {
    const names = this.tables.map(({ schema, name }) => asTyped(schema ? [schema, name] : [name]));
    const hasHashes = this.tables.some(({ source }) => source?.operator.foreign && /^[\da-f]{32}\./.test(source.name));
    return names.length > 0
      ? `The tables are ${names.join(', ')}.${hasHashes ? UID_HINT : ''}`
      : "Check the query. A file is read as FROM 'name.csv'.";
  }
}

/** Not DuckDB's usual "memory", which would make a uid of that name ambiguous. */
const DATABASE = 'drey savepoint';

function viewStatements(name: string, tables: readonly SqlTable[], all: readonly SqlTable[]): string[] {
  const database = quoted(name);
  const views = tables.flatMap((table) => {
    const { schema = 'main', name } = table;
    const isUnique = tables.every((other) => other === table || folded(other.name) !== folded(name));
    return [...new Set(isUnique ? [schema, 'main'] : [schema])].flatMap((each) => [
      `CREATE SCHEMA IF NOT EXISTS ${database}.${quoted(each)}`,
      `CREATE VIEW ${database}.${quoted(each)}.${quoted(name)} AS FROM ${SCAN_FUNCTION}(${all.indexOf(table)})`,
    ]);
  });
  return [`ATTACH ':memory:' AS ${database}`, ...views];
}

function toDuckDb(parameters: SqlParameters | undefined) {
  const convert = (value: SqlValue): duckdb.DuckDBValue => {
    if (value instanceof Date) return duckdb.timestampValue(BigInt(value.getTime()) * 1000n);
    if (typeof value === 'string') return escapeText(value);
    return value instanceof Uint8Array ? duckdb.blobValue(value) : value;
  };
  if (parameters === undefined) return undefined;
  if (Array.isArray(parameters)) return parameters.map(convert);
  return Object.fromEntries(Object.entries(parameters).map(([name, value]) => [name, convert(value)]));
}
