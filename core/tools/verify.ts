import { viewOf } from '../columns/column.ts';
import { DreyError } from '../errors.ts';
import { keyGroupOf } from '../keys/key-groups.ts';
import { chunkOf } from '../savepoint/chunks.ts';
import { type Chunk, isKeyed, type Range, type SavedContents } from '../savepoint/model.ts';
import { type StateTable, stateTables } from '../savepoint/state-tables.ts';
import { hashCodesOf } from './row-keys.ts';
import { chunksOf, type ToolOptions } from './task.ts';

export interface VerifyReport {
  readonly ok: boolean;
  readonly chunks: number;
  /** In the chunks that are sound. */
  readonly rows: number;
  /** One for each file that is damaged or missing. A damaged manifest has no table. */
  readonly problems: readonly { readonly table?: string; readonly rows?: number; readonly message: string }[];
}

/** Reads every chunk, and checks that each key is where a restore would look for it. */
export async function verifyContents(savepoint: SavedContents, options: ToolOptions): Promise<VerifyReport> {
  const report = { chunks: 0, rows: 0, problems: [] as VerifyReport['problems'][number][] };
  for (const table of stateTables(savepoint)) {
    for await (const chunk of chunksOf(table, 'Reading', options)) {
      const message = problemOf(chunk, table);
      report.chunks++;
      if (message === undefined) report.rows += chunk.rows;
      else report.problems.push({ table: table.name, rows: chunk.rows, message });
    }
  }
  return { ok: report.problems.length === 0, ...report };
}

function problemOf(chunk: Chunk, table: StateTable): string | undefined {
  const subject = () => `Chunk ${table.state.chunks.indexOf(chunk) + 1} of "${table.name}"`;
  try {
    const batch = chunk.read();
    const found = chunkOf(batch);
    if (!covers(chunk.keyGroups, found.keyGroups) || !covers(chunk.stamps, found.stamps))
      return `${subject()} has key groups or stamps outside those that the manifest gives.`;
    if (!isKeyed(table.state)) return undefined;
    const groups = viewOf(Int32Array, batch.columns.key_group!.values!);
    const isInPlace = (code: number, row: number) => keyGroupOf(code, table.operator.maxParallelism) === groups[row];
    return hashCodesOf(batch, table).every(isInPlace) ? undefined : `${subject()} has a key in the wrong key group.`;
  } catch (error) {
    if (error instanceof DreyError) return error.message;
    throw error;
  }
}

const covers = (given: Range | undefined, found: Range | undefined) =>
  !given || !found || (given.min <= found.min && found.max <= given.max);
