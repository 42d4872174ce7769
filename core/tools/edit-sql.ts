// Runs an UPDATE, DELETE or INSERT. DuckDB changes a copy of some chunks at a time and gives back the rows that it
// touched, which become a patch. Whatever else the statement reads, it reads from the whole savepoint as it was.
import { isDeepStrictEqual } from 'node:util';
import { type Batch, bytesOf } from '../columns/column.ts';
import { objectsBuilder } from '../columns/objects.ts';
import { selectRows } from '../columns/select.ts';
import { DreyError } from '../errors.ts';
import type { Chunk, SavedContents } from '../savepoint/model.ts';
import { mapStates, type StateTable } from '../savepoint/state-tables.ts';
import { rowCodec, tableFields, withDerived } from '../savepoint/tables.ts';
import { fieldSetter } from '../sql/assign.ts';
import { type SqlTable, tablesOf } from '../sql/catalog.ts';
import { JSON_NULL } from '../sql/from-sql.ts';
import { insertedRows } from '../sql/insert.ts';
import { folded, pathName, quoted } from '../sql/names.ts';
import { type SqlOptions, SqlSession } from '../sql/session.ts';
import { parseStatement, type Statement } from '../sql/statement.ts';
import { setFarTimesAside } from './far-times.ts';
import { NewNulls } from './new-nulls.ts';
import { DERIVED_COLUMNS, NewRows, type Row } from './new-rows.ts';
import { Patch } from './patch.ts';
import type { Scratch } from './scratch.ts';
import { chunksOf, type ToolOptions } from './task.ts';

const PIECE_BYTES = 12 << 20;
const DATABASE = 'drey edit';
/** Beside the table's own columns, the copy has the place of each row. */
const [CHUNK, ROW] = ['_chunk', '_row'];

export interface StatementResult {
  readonly table: string;
  readonly verb: Statement['verb'];
  readonly rows: number;
}

export async function afterStatement(
  savepoint: SavedContents,
  sql: string,
  scratch: Scratch,
  options: ToolOptions & SqlOptions,
): Promise<{ savepoint: SavedContents; result: StatementResult }> {
  const statement = parseStatement(sql);
  const tables = tablesOf(savepoint);
  const target = targetOf(statement, tables);
  const table = target.source!;
  const editor = new Editor(statement, target, new Patch(table, scratch), options);
  const session = await SqlSession.open(tables, options, { [DATABASE]: [editor.piece] });
  const rows = await editor.run(session).finally(() => session.close());
  const chunks = await editor.patch.apply(options);
  return {
    savepoint: mapStates(savepoint, ({ state }) => (state === table.state ? { ...state, chunks } : state)),
    result: { table: table.name, verb: statement.verb, rows },
  };
}

function targetOf({ target }: Statement, tables: readonly SqlTable[]): SqlTable {
  const states = tables.filter(({ source }) => source);
  const isMeant = ({ schema, name }: SqlTable) =>
    isDeepStrictEqual([schema!, name].slice(-target.length).map(folded), target.map(folded));
  const matches = states.filter(isMeant);
  if (matches.length === 1) return matches[0]!;
  const [howMany, choices] = matches.length === 0 ? ['no', states] : ['more than one', matches];
  throw new DreyError('SQL_FAILED', `There is ${howMany} state "${target.join('.')}" to change.`, {
    hint: `Name one of ${choices.map(({ schema, name }) => pathName([schema!, name])).join(', ')}.`,
  });
}

class Editor {
  /** The chunks that are in the copy, as a table. */
  readonly piece: SqlTable;
  private held: { chunk: Chunk; batch: Batch }[] = [];
  private readonly table: StateTable;
  private readonly newRows: NewRows;
  private readonly newNulls: NewNulls;
  private readonly codec;

  constructor(
    private readonly statement: Statement,
    private readonly target: SqlTable,
    readonly patch: Patch,
    private readonly options: ToolOptions,
  ) {
    const { operator, state } = (this.table = target.source!);
    const places =
      statement.verb === 'insert' ? [] : [CHUNK, ROW].map((name) => ({ name, type: { kind: 'int32' } as const }));
    this.newRows = new NewRows(this.table, Date.now());
    this.newNulls = new NewNulls(this.table, [this.table]);
    this.codec = rowCodec<Row>(tableFields(operator, state));
    this.piece = { name: '_piece', fields: [...target.fields, ...places], rows: 0, batches: () => this.pieceBatches() };
  }

  /** Gives the number of rows that it touched. */
  async run(session: SqlSession): Promise<number> {
    let [rows, bytes] = [0, 0];
    const { verb, selection } = this.statement;
    const mayRead = (selection && (await session.keyLookup(selection))?.mayHold) || (() => verb !== 'insert');
    await session.execute(`CREATE SCHEMA IF NOT EXISTS ${pathName([DATABASE, this.target.schema!])}`);
    for await (const chunk of chunksOf(this.table, 'Reading', this.options, mayRead)) {
      if (!mayRead(chunk)) continue;
      this.held.push({ chunk, batch: chunk.read() });
      if ((bytes += chunk.rawBytes) >= PIECE_BYTES) [rows, bytes] = [rows + (await this.runOnPiece(session)), 0];
    }
    rows += await this.runOnPiece(session);
    await this.newNulls.check(this.options);
    return rows;
  }

  private *pieceBatches(): Generator<Batch> {
    for (const [index, { batch }] of this.held.entries()) {
      const { length, columns } = withDerived(batch, this.table.state);
      const numbers = (values: Int32Array) => ({ length, values: bytesOf(values) });
      const places = {
        [CHUNK]: numbers(new Int32Array(length).fill(index)),
        [ROW]: numbers(new Int32Array(length).map((_, row) => row)),
      };
      yield { length, columns: { ...columns, ...places } };
    }
  }

  private async runOnPiece(session: SqlSession): Promise<number> {
    const { statement, target, options } = this;
    const copy = pathName([DATABASE, target.schema!, target.name]);
    const fields = statement.paths.map((path) => `, ${pathName(path)} AS ${quoted(pathName(path))}`).join('');
    await session.execute(`CREATE OR REPLACE TABLE ${copy} AS SELECT *${fields} FROM ${quoted(DATABASE)}.main._piece`);
    const wanted = statement.verb === 'delete' ? `${CHUNK}, ${ROW}` : '*';
    const [{ signal }, names] = [options, target.fields.map(({ name }) => name)];
    const sql = statement.inserted
      ? await insertedRows(session, statement.inserted, copy, names, { signal })
      : `${statement.aimedAt(copy)}\nRETURNING ${wanted}`;
    const { columns, batches } = await session.run(sql, { signal, jsonNull: JSON_NULL });
    const build = objectsBuilder<Row>(columns.map(({ name }) => name));
    let count = 0;
    for await (const batch of batches) {
      const rows = build(batch.columns, batch.length);
      count += rows.length;
      if (statement.verb === 'insert') this.add(rows.map((row) => this.newRows.fromSql(row)));
      else
        for (const index of new Set(rows.map((row) => row[CHUNK] as number)))
          this.replace(
            index,
            rows.filter((row) => row[CHUNK] === index),
          );
    }
    this.held = [];
    return count;
  }

  private replace(index: number, touched: readonly Row[]): void {
    const { table, patch, newRows } = this;
    const { chunk, batch } = this.held[index]!;
    const rows = Int32Array.from(touched, (row) => row[ROW] as number);
    const gone = selectRows(batch, table.columns, rows);
    patch.remove(chunk, rows, gone);
    if (this.statement.verb === 'delete') return;
    const before = this.codec.decode(withDerived(gone, table.state));
    const withFarTimes = setFarTimesAside(table, touched, before, gone);
    const assigned = this.assigner();
    this.add(
      touched.map((row, at) => newRows.fromSql(assigned(row, before[at]!), before[at])),
      before,
      withFarTimes,
    );
  }

  private add(rows: readonly Row[], replaced: readonly Row[] = [], finish = (batch: Batch) => batch): void {
    this.patch.add(finish(this.newRows.encode(rows)));
    rows.forEach(this.newNulls.noteWritten);
    replaced.forEach(this.newNulls.noteSaved);
  }

  /** What it gives puts the fields that were assigned as columns into their structs. */
  private assigner(): (row: Row, before: Row) => Row {
    // The bounds of a Flink session are looked up by its namespace.
    const { windowed, namespaceType, derived = [] } = this.table.state;
    const bounds = windowed && namespaceType ? ['window_start', 'window_end'] : [];
    const fixed = [...DERIVED_COLUMNS, ...derived.map(({ name }) => name), ...bounds];
    const plain = (value: unknown) => (value instanceof Date ? value.getTime() : (value ?? null));
    const type = { kind: 'struct', fields: this.target.fields } as const;
    const setters = this.statement.paths.map((path) => ({ column: pathName(path), set: fieldSetter(type, path) }));
    return (row, before) => {
      const changed = fixed.find((name) => !Object.is(plain(row[name]), plain(before[name])));
      if (!changed) return setters.reduce((all, { column, set }) => set(all, row[column]) as Row, row);
      throw new DreyError('SQL_FAILED', `The column "${changed}" cannot be set.`, {
        hint: 'It follows from the others.',
      });
    };
  }
}
