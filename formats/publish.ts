import { DreyError } from '../core/errors.ts';
import type { SavedContents, SavepointDraft } from '../core/savepoint/model.ts';
import { stateTables } from '../core/savepoint/state-tables.ts';
import { extentOf } from '../core/savepoint/summary.ts';
import { Scratch } from '../core/tools/scratch.ts';
import type { ToolOptions } from '../core/tools/task.ts';
import { measureDreySavepoint, writeDreySavepoint } from './drey/writer.ts';
import { isWithin } from './paths.ts';
import { checkDestination } from './staging.ts';
import { storage } from './storage.ts';
import { sumOfTables, type Written, type WrittenTable } from './written.ts';

/** A new folder. A dry run needs none. */
export type Destination = string | undefined;

export interface WriteOptions extends ToolOptions {
  /** Does all the work and gives the same report, but writes nothing. */
  readonly dryRun?: boolean;
}

export interface WriteReport extends Written {
  /** Absent after a dry run. */
  readonly path?: string;
  /** Absent where there was no input. */
  readonly before?: Written;
  readonly tables: readonly (WrittenTable & { readonly before?: Written })[];
}

/** What a tool has made. */
interface Made<Log> {
  readonly draft: SavepointDraft;
  /** It is complete once the draft has been written, and joins the report. */
  readonly log?: Log;
  /** The input's name for each table that has a new one. */
  readonly origins?: ReadonlyMap<string, string>;
}

/** Runs a tool and writes its result. A destination that could not be written is refused before any work is done. */
export async function publish<Log extends object>(
  input: SavedContents | undefined,
  out: Destination,
  options: WriteOptions,
  make: (scratch: Scratch) => Made<Log> | Promise<Made<Log>>,
): Promise<WriteReport & Log> {
  const path = options.dryRun ? undefined : await checked(out, input);
  return Scratch.during(async (scratch) => {
    const { draft, log, origins } = await make(scratch);
    const tables = await write(draft, path, options);
    const before = new Map(input && stateTables(input).map(({ name, state }) => [name, extentOf(state)]));
    return {
      path,
      ...sumOfTables(tables),
      before: input && sumOfTables([...before.values()]),
      tables: tables.map((table) => ({ ...table, before: before.get(origins?.get(table.table) ?? table.table) })),
      ...log!,
    };
  });
}

async function checked(out: Destination, input: SavedContents | undefined): Promise<string> {
  if (typeof out !== 'string' || out === '') {
    throw new DreyError('INVALID_OPTION', 'There is no folder to write to.', {
      hint: 'Name a new folder, or pass --dry-run.',
    });
  }
  if (input && isWithin(input.path, out)) {
    throw new DreyError('OUTPUT_CONFLICT', `Cannot write to ${out}: that would change the input, ${input.path}.`, {
      hint: 'Choose a new folder beside it.',
    });
  }
  await checkDestination(storage, out);
  return out;
}

/** What was read from Flink is written for Flink. */
async function write(draft: SavepointDraft, path: Destination, options: ToolOptions): Promise<WrittenTable[]> {
  if (!draft.foreign)
    return path === undefined ? measureDreySavepoint(draft) : writeDreySavepoint(storage, path, draft);
  const { measureFlinkSavepoint, writeFlinkSavepoint } = await import('./flink/writer.ts');
  return path === undefined
    ? measureFlinkSavepoint(draft, options)
    : writeFlinkSavepoint(storage, path, draft, options);
}
