// Makes a valid table of rows that came in any order: by key group, each key's together, and no two the same entry.
import { type Batch, batchSize, bytesOf, viewOf } from '../columns/column.ts';
import { columnToNumbers } from '../columns/numbers.ts';
import { rowsWhere, selectRows } from '../columns/select.ts';
import { DreyError, show } from '../errors.ts';
import { CHUNK_BYTES, CHUNK_ROWS } from '../savepoint/model.ts';
import { identityOf, ownerOf, type TableShape } from '../savepoint/state-tables.ts';
import { rowCodec } from '../savepoint/tables.ts';
import { sortByRank } from '../sort-by-rank.ts';
import { Buckets } from './buckets.ts';
import { keysOf, Numbering } from './row-keys.ts';
import { pause, type ToolOptions } from './task.ts';

/**
 * Each batch is for one chunk. A list's elements are put in order of position, and numbered from 0 again.
 * Two rows for one entry are refused, unless they `mayRepeat`: then the first stays.
 */
export async function* arranged(buckets: Buckets, options: ToolOptions, mayRepeat = false): AsyncGenerator<Batch> {
  const { table } = buckets;
  let done = 0;
  for (const run of Buckets.runs(buckets)) {
    const given = mayRepeat ? withoutRepeats(buckets.read(run), table) : buckets.read(run);
    const { batch, order } = arrange(given, table);
    for (const piece of cut(batch, table, order)) {
      await pause(options, { doing: 'Sorting', table: table.name, rows: done, total: buckets.rows });
      yield piece;
      done += piece.length;
    }
  }
}

/** Some rows of a batch, in even pieces that are each fit for a chunk. */
export function* cut(batch: Batch, { columns }: TableShape, rows: Int32Array): Generator<Batch> {
  const most = Math.min(CHUNK_ROWS, Math.ceil((CHUNK_BYTES * batch.length) / batchSize(batch)));
  const size = Math.ceil(rows.length / Math.ceil(rows.length / most));
  for (let first = 0; first < rows.length; first += size)
    yield selectRows(batch, columns, rows.subarray(first, first + size));
}

function arrange(batch: Batch, table: TableShape): { batch: Batch; order: Int32Array } {
  const { length, columns } = batch;
  const keys = new Numbering();
  const keyOf = keys.of(keysOf(batch, [ownerOf(table)]));
  const { rows, ends } = sortByRank(keyOf, keys.count);
  const starts = columns.window_start && columnToNumbers('date', columns.window_start);
  const within = identityOf(table).filter(({ name }) => name === 'namespace' || name.startsWith('window_'));
  const windows = table.state.foreign && within.length > 0 ? new Numbering().of(keysOf(batch, within)) : starts;
  const positions = columns.position && viewOf(Int32Array, columns.position.values!);
  if (!positions && keys.count < length) refuseDuplicates(batch, table);

  const compare = (a: number, b: number) =>
    (starts ? starts[a]! - starts[b]! : 0) ||
    (windows ? windows[a]! - windows[b]! : 0) ||
    (positions ? positions[a]! - positions[b]! : 0) ||
    a - b;
  const renumbered = new Int32Array(positions ? length : 0);
  for (let key = 0, start = 0; (windows || positions) && key < keys.count; start = ends[key++]!) {
    let at = start + 1;
    while (at < ends[key]! && compare(rows[at - 1]!, rows[at]!) < 0) at++;
    if (at < ends[key]!) rows.subarray(start, ends[key]).sort(compare);
    for (at = start + 1; positions && at < ends[key]!; at++) {
      if (windows?.[rows[at]!] === windows?.[rows[at - 1]!]) renumbered[rows[at]!] = renumbered[rows[at - 1]!]! + 1;
    }
  }
  const groupOf = columns.key_group && viewOf(Int32Array, columns.key_group.values!);
  return {
    batch: positions ? { length, columns: { ...columns, position: { length, values: bytesOf(renumbered) } } } : batch,
    order: groupOf ? sortByRank(groupOf, table.operator.maxParallelism, rows).rows : rows,
  };
}

function withoutRepeats(batch: Batch, table: TableShape): Batch {
  const numbers = new Numbering().of(keysOf(batch, identityOf(table)));
  let next = 0;
  return selectRows(
    batch,
    table.columns,
    rowsWhere(batch.length, (row) => numbers[row] === next && ++next > 0),
  );
}

function refuseDuplicates(batch: Batch, table: TableShape): void {
  const fields = identityOf(table);
  const twin = new Numbering().of(keysOf(batch, fields)).findIndex((number, row) => number !== row);
  if (twin < 0) return;
  const [row] = rowCodec<Record<string, unknown>>(fields).decode(selectRows(batch, table.columns, Int32Array.of(twin)));
  const entry = fields.map(({ name }) => `${name} ${show(row![name])}`).join(', ');
  throw new DreyError('BAD_VALUE', `"${table.name}" would have two rows with ${entry}.`, {
    hint: 'Each can be there once. Change or remove one of the two.',
  });
}
