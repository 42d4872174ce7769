// State that belongs to a subtask rather than a key is a plain list of rows.
import { CHUNK_BYTES, CHUNK_ROWS, type Chunk, type StateInfo } from '../../core/savepoint/model.ts';
import { rowCodec, storedFields, weigh } from '../../core/savepoint/tables.ts';
import { DATE, type Type } from '../../core/schema/types.ts';
import { MAX_TIME } from '../../core/time.ts';
import type { Keep, Part, StateSnapshot } from './ledger.ts';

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

/** Lists are small, and are written whole each time. They are encoded at once, so they may change afterwards. */
export function listSnapshot(info: StateInfo, keep: Keep, subtask: number, values: readonly unknown[]): StateSnapshot {
  const codec = rowCodec<OperatorRow>(storedFields({}, info));
  const parts: Part[] = [];
  for (let position = 0; position < values.length; ) {
    const rows: OperatorRow[] = [];
    for (let bytes = 0; position < values.length && rows.length < CHUNK_ROWS && bytes < CHUNK_BYTES; position++) {
      rows.push({ subtask, position, value: values[position] });
      bytes += weigh(values[position]);
    }
    parts.push({ chunk: keep(info, codec.encode(rows)) });
  }
  return { ...info, parts };
}

export function* savedRows<Value>(info: StateInfo, chunks: readonly Chunk[] = []): Generator<OperatorRow<Value>> {
  const codec = rowCodec<OperatorRow<Value>>(storedFields({}, info));
  for (const chunk of chunks) yield* codec.decode(chunk.read());
}
