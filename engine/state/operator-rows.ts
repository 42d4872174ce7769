// State that belongs to a subtask rather than a key is a plain list of rows.
import type { Batch } from '../../core/columns/column.ts';
import { CHUNK_BYTES, CHUNK_ROWS, type Chunk, type StateDraft, type StateInfo } from '../../core/savepoint/model.ts';
import { rowCodec, storedFields, weigh } from '../../core/savepoint/tables.ts';
import { DATE, type Type } from '../../core/schema/types.ts';
import { MAX_TIME } from '../../core/time.ts';

export interface OperatorRow<Value = unknown> {
  readonly subtask: number;
  readonly position?: number;
  readonly map_key?: unknown;
  readonly value: Value;
  readonly last_access?: Date;
}

export const OPTIONAL_DATE: Type = { kind: 'maybe', inner: DATE, optional: true, nullable: false };

/** A timestamp or watermark for an `OPTIONAL_DATE`. */
export function asDate(time: number): Date | undefined {
  return Math.abs(time) <= MAX_TIME ? new Date(time) : undefined;
}

export function* batchesOf(info: StateInfo, rows: Iterable<OperatorRow>): Generator<Batch> {
  const codec = rowCodec<OperatorRow>(storedFields({}, info));
  let waiting: OperatorRow[] = [];
  let bytes = 0;
  for (const row of rows) {
    bytes += weigh(row);
    if (waiting.push(row) < CHUNK_ROWS && bytes < CHUNK_BYTES) continue;
    yield codec.encode(waiting);
    waiting = [];
    bytes = 0;
  }
  if (waiting.length > 0) yield codec.encode(waiting);
}

/** Encodes the values at once, so they may change afterwards. */
export function listDraft(info: StateInfo, subtask: number, values: readonly unknown[]): StateDraft {
  return {
    ...info,
    batches: [
      ...batchesOf(
        info,
        values.map((value, position) => ({ subtask, position, value })),
      ),
    ],
  };
}

export function* savedRows<Value>(info: StateInfo, chunks: readonly Chunk[] = []): Generator<OperatorRow<Value>> {
  const codec = rowCodec<OperatorRow<Value>>(storedFields({}, info));
  for (const chunk of chunks) yield* codec.decode(chunk.read());
}
