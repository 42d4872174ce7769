// The tools that need no job, on savepoints in files.
import { DreyError } from '../core/errors.ts';
import { flatten } from '../core/flatten.ts';
import type { SavedContents } from '../core/savepoint/model.ts';
import { type CompactOptions, compacted } from '../core/tools/compact.ts';
import { type DiffOptions, type DiffReport, diffContents } from '../core/tools/diff.ts';
import { type EditLog, type EditOptions, edited } from '../core/tools/edit.ts';
import { type FoundRow, foundRows } from '../core/tools/find.ts';
import { Scratch } from '../core/tools/scratch.ts';
import { type SizeOptions, type SizeReport, sizeOfContents } from '../core/tools/size.ts';
import type { ToolOptions } from '../core/tools/task.ts';
import { type VerifyReport, verifyContents } from '../core/tools/verify.ts';
import { contentsOf, type SavepointLike } from './open.ts';
import { type Destination, Publisher, type WriteOptions, type WriteReport } from './publish.ts';

/** Measures each operator and state. */
export async function size(savepoint: SavepointLike, options: SizeOptions = {}): Promise<SizeReport> {
  return sizeOfContents(await contentsOf(savepoint), options);
}

/** Reads everything, and names each file that is damaged or missing. */
export async function verify(savepoint: SavepointLike, options: ToolOptions = {}): Promise<VerifyReport> {
  let contents: SavedContents;
  try {
    contents = await contentsOf(savepoint);
  } catch (error) {
    if (!(error instanceof DreyError) || error.code !== 'DAMAGED_SAVEPOINT') throw error;
    return { ok: false, chunks: 0, rows: 0, problems: [{ message: error.message }] };
  }
  return verifyContents(contents, options);
}

export async function diff(
  before: SavepointLike,
  after: SavepointLike,
  options: DiffOptions = {},
): Promise<DiffReport> {
  return diffContents(await contentsOf(before), await contentsOf(after), options);
}

/** Every row, in any table, whose key or map key is `value`. A composite key matches if any of its fields does. */
export function find(
  savepoint: SavepointLike,
  value: unknown,
  options: ToolOptions = {},
): AsyncIterableIterator<FoundRow> {
  return flatten(
    (async function* () {
      yield* foundRows(await contentsOf(savepoint), value, options);
    })(),
  );
}

/** Writes a savepoint without what has expired. */
export async function compact(
  savepoint: SavepointLike,
  out: Destination,
  options: CompactOptions & WriteOptions = {},
): Promise<WriteReport> {
  const input = await contentsOf(savepoint);
  return (await Publisher.to(out, options, input)).publish(compacted(input, options));
}

/** Writes a changed savepoint. Chunks that no edit touches are copied. */
export async function edit(
  savepoint: SavepointLike,
  out: Destination,
  options: EditOptions & WriteOptions,
): Promise<WriteReport & Omit<EditLog, 'origins'>> {
  const input = await contentsOf(savepoint);
  const publisher = await Publisher.to(out, options, input);
  return Scratch.during(async (scratch) => {
    const { draft, log } = await edited(input, scratch, options);
    const { origins, ...rest } = log;
    return { ...(await publisher.publish(draft, origins)), ...rest };
  });
}
