import { type Batch, batchSize, bitAt, type Column, type ColumnField } from '../columns/column.ts';
import { columnToNumbers, type NumericKind } from '../columns/numbers.ts';
import { rowsWhere, selectRows } from '../columns/select.ts';
import type { Chunk, Range } from './model.ts';

/** The rows of a chunk that later changes have replaced or removed: a bit for each row, and how many are set. */
export interface DeadRows {
  readonly bits: Uint8Array;
  readonly count: number;
}

/** A batch as a chunk in memory. */
export function chunkOf(batch: Batch): Chunk {
  const bytes = batchSize(batch);
  return {
    rows: batch.length,
    storedBytes: bytes,
    rawBytes: bytes,
    keyGroups: rangeOf('int32', batch.columns.key_group),
    stamps: rangeOf('date', batch.columns.last_access),
    read: () => batch,
  };
}

export function withoutDeadRows(chunk: Chunk, fields: readonly ColumnField[], dead: DeadRows | undefined): Chunk {
  if (dead === undefined) return chunk;
  const live = () => rowsWhere(chunk.rows, (row) => !bitAt(dead.bits, row));
  return { ...chunk, rows: chunk.rows - dead.count, read: () => selectRows(chunk.read(), fields, live()) };
}

function rangeOf(kind: NumericKind, column: Column | undefined): Range | undefined {
  if (!column) return undefined;
  const numbers = columnToNumbers(kind, column);
  let min = Infinity;
  let max = -Infinity;
  for (let row = 0; row < numbers.length; row++) {
    if (numbers[row]! < min) min = numbers[row]!;
    if (numbers[row]! > max) max = numbers[row]!;
  }
  return { min, max };
}
