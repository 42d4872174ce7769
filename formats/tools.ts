// The tools that need no job, on savepoints in files.
import { DreyError } from '../core/errors.ts';
import { flatten } from '../core/flatten.ts';
import type { SavedContents } from '../core/savepoint/model.ts';
import { type CompactOptions, compacted } from '../core/tools/compact.ts';
import { withCounts } from '../core/tools/count.ts';
import { type DiffOptions, type DiffReport, diffContents } from '../core/tools/diff.ts';
import { type EditLog, type EditOptions, edited } from '../core/tools/edit.ts';
import { type FoundRow, foundRows } from '../core/tools/find.ts';
import { type SizeOptions, type SizeReport, sizeOfContents } from '../core/tools/size.ts';
import type { ToolOptions } from '../core/tools/task.ts';
import { type VerifyReport, verifyContents } from '../core/tools/verify.ts';
import type { FlinkOptions } from './flink/options.ts';
import { contentsOf, contentsOfBoth, type SavepointLike } from './open.ts';
import { type Destination, publish, type WriteOptions, type WriteReport } from './publish.ts';

/** Measures each operator and state. */
export async function size(savepoint: SavepointLike, options: SizeOptions & FlinkOptions = {}): Promise<SizeReport> {
  return sizeOfContents(await contentsOf(savepoint, options), options);
}

/** Reads everything, and names each file that is damaged or missing. */
export async function verify(
  savepoint: SavepointLike,
  options: ToolOptions & FlinkOptions = {},
): Promise<VerifyReport> {
  let contents: SavedContents;
  try {
    contents = await contentsOf(savepoint, options);
  } catch (error) {
    if (!(error instanceof DreyError) || error.code !== 'DAMAGED_SAVEPOINT') throw error;
    return { ok: false, chunks: 0, rows: 0, problems: [{ message: error.message }] };
  }
  return verifyContents(contents, options);
}

export async function diff(
  before: SavepointLike,
  after: SavepointLike,
  options: DiffOptions & FlinkOptions = {},
): Promise<DiffReport> {
  const [a, b] = await contentsOfBoth([before, after], options);
  return diffContents(await withCounts(a, options), await withCounts(b, options), options);
}

/** Every row, in any table, whose key or map key is `value`. A composite key matches if any of its fields does. */
export function find(
  savepoint: SavepointLike,
  value: unknown,
  options: ToolOptions & FlinkOptions = {},
): AsyncIterableIterator<FoundRow> {
  return flatten(
    (async function* () {
      yield* foundRows(await contentsOf(savepoint, options), value, options);
    })(),
  );
}

/** Writes a savepoint without what has expired. */
export async function compact(
  savepoint: SavepointLike,
  out: Destination,
  options: CompactOptions & WriteOptions & FlinkOptions = {},
): Promise<WriteReport> {
  const input = await contentsOf(savepoint, options);
  return publish(input, out, options, () => ({ draft: compacted(input, options) }));
}

/** Writes a changed savepoint. Chunks that no edit touches are copied. */
export async function edit(
  savepoint: SavepointLike,
  out: Destination,
  options: EditOptions & WriteOptions & FlinkOptions,
): Promise<WriteReport & EditLog> {
  const input = await contentsOf(savepoint, options);
  return publish(input, out, options, (scratch) => edited(input, scratch, options));
}
