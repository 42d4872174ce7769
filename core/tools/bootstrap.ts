import { objectsBuilder } from '../columns/objects.ts';
import { DreyError, quoteAll, show } from '../errors.ts';
import { DEFAULT_MAX_PARALLELISM } from '../keys/key-groups.ts';
import { chunkOf } from '../savepoint/chunks.ts';
import { type Chunk, type SavedContents, type SavepointDraft, storedInfo, TIMERS } from '../savepoint/model.ts';
import type { DeclaredOperator } from '../savepoint/restore-plan.ts';
import type { StateRow } from '../savepoint/savepoint.ts';
import { findTable, mapStates, type StateTable, type TableShape } from '../savepoint/state-tables.ts';
import { compileCopyAny } from '../schema/copy.ts';
import { withoutHooks } from '../schema/types.ts';
import { folded } from '../sql/names.ts';
import type { SqlOptions } from '../sql/session.ts';
import { arranged } from './arrange.ts';
import { Buckets } from './buckets.ts';
import { DERIVED_COLUMNS, NewRows, type Row } from './new-rows.ts';
import type { Scratch } from './scratch.ts';
import { pause, type ToolOptions } from './task.ts';

const ROWS_AT_ONCE = 2048;

/** A query, which may read files; or rows such as `{ key, value }`, in the job's own types. */
export type RowSource = string | Iterable<Partial<StateRow>> | AsyncIterable<Partial<StateRow>>;

export interface BootstrapOptions extends ToolOptions, Pick<SqlOptions, 'memoryLimit'> {
  /** By `uid.state`. The job's other states start empty. */
  readonly states: Readonly<Record<string, RowSource>>;
}

/** A savepoint that the job can start from. */
export function bootstrapped(
  name: string,
  job: readonly DeclaredOperator[],
  scratch: Scratch,
  options: BootstrapOptions,
): SavepointDraft {
  const empty = emptySavepoint(name, job);
  const sources = new Map(Object.entries(options.states).map(([name, rows]) => [findTable(empty, name).name, rows]));
  const { operators, ...facts } = mapStates(empty, (table) => {
    const source = sources.get(table.name);
    if (source !== undefined) checkHasTimers(table, sources);
    return {
      ...storedInfo(table.state),
      chunks: source === undefined ? [] : chunksFrom(source, table, scratch, options),
    };
  });
  return {
    ...facts,
    operators: operators.map((operator) => ({
      ...operator,
      keyType: operator.keyType && withoutHooks(operator.keyType),
    })),
  };
}

export function emptySavepoint(name: string, job: readonly DeclaredOperator[]): SavedContents {
  const operators = job.map(({ uid, role, keyType, parallelism = 1, maxParallelism, states }) => ({
    ...{ uid, role, keyType, parallelism },
    maxParallelism: maxParallelism ?? Math.max(DEFAULT_MAX_PARALLELISM, parallelism),
    states: states.map((state) => ({ ...state, chunks: [] })),
  }));
  return {
    path: `Job "${name}"`,
    format: 'drey',
    formatVersion: 0,
    job: name,
    createdAt: Date.now(),
    drained: false,
    operators,
  };
}

function checkHasTimers({ name, operator, state }: StateTable, sources: ReadonlyMap<string, unknown>): void {
  const timers = `${operator.uid}.${TIMERS.name}`;
  if (!state.windowed || sources.has(timers) || operator.states.every(({ kind }) => kind !== 'timers')) return;
  throw new DreyError('INVALID_OPTION', `The windows in "${name}" would never fire.`, {
    hint: `Give ${timers} too: for each window, its key and a timestamp 1 ms before its end.`,
  });
}

async function* chunksFrom(
  source: RowSource,
  table: TableShape,
  scratch: Scratch,
  options: BootstrapOptions,
): AsyncGenerator<Chunk> {
  const [newRows, buckets] = [new NewRows(table, Date.now()), new Buckets(table, scratch)];
  for await (const rows of typeof source === 'string'
    ? queried(source, table, newRows, options)
    : gathered(source, newRows)) {
    buckets.add(newRows.encode(rows));
    await pause(options, { doing: 'Reading', table: table.name, rows: buckets.rows });
  }
  for await (const batch of arranged(buckets, options)) yield chunkOf(batch);
}

async function* gathered(source: Exclude<RowSource, string>, newRows: NewRows): AsyncGenerator<Row[]> {
  const copy = compileCopyAny(); // the source may give one object again and again
  let rows: Row[] = [];
  for await (const row of source) {
    if (typeof row !== 'object' || row === null)
      throw new DreyError('BAD_VALUE', `A row is ${show(row)}.`, { hint: 'Give objects such as { key, value }.' });
    newRows.checkColumns(Object.keys(row));
    if (rows.push(copy(row)) < ROWS_AT_ONCE) continue;
    yield rows;
    rows = [];
  }
  yield rows;
}

/** Without a column named `value`, the columns that the table does not have are the value's fields. */
async function* queried(
  query: string,
  table: TableShape,
  newRows: NewRows,
  options: BootstrapOptions,
): AsyncGenerator<Row[]> {
  const { SqlSession } = await import('../sql/session.ts');
  const session = await SqlSession.open([], { memoryLimit: options.memoryLimit, allowFiles: true });
  try {
    const { columns, batches } = await session.run(query, { signal: options.signal });
    const names = columns.map(({ name }) => folded(name));
    const isOwn = (name: string) => DERIVED_COLUMNS.includes(name) || table.fields.some((field) => field.name === name);
    const isSpread = !names.includes('value') && ['object', 'union'].includes(table.state.valueType.kind);
    const pick = <T>(all: readonly T[], ofValue: boolean) =>
      all.filter((_, index) => (isSpread && !isOwn(names[index]!)) === ofValue);
    const given = [...pick(names, false), ...(isSpread ? ['value'] : [])];
    checkHasColumns(table, given, names);
    newRows.checkColumns(given);
    const [buildValues, build] = [objectsBuilder(pick(names, true)), objectsBuilder<Row>(given)];
    for await (const { length, columns } of batches) {
      const values = isSpread ? [buildValues(pick(columns, true), length)] : [];
      yield build([...pick(columns, false), ...values], length).map((row) => newRows.fromSql(row));
    }
  } finally {
    await session.close();
  }
}

function checkHasColumns({ name, fields }: TableShape, given: readonly string[], names: readonly string[]): void {
  const missing = fields.find(
    (field) => ['key', 'map_key', 'value'].includes(field.name) && !given.includes(field.name),
  );
  if (!missing) return;
  throw new DreyError(
    'BAD_VALUE',
    `The query for "${name}" has no column "${missing.name}", only ${quoteAll(names)}.`,
    {
      hint: `Name one with AS ${missing.name}.`,
    },
  );
}
