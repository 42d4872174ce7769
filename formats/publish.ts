import { relative, resolve, sep } from 'node:path';
import { DreyError } from '../core/errors.ts';
import type { SavedContents, SavepointDraft } from '../core/savepoint/model.ts';
import { stateTables } from '../core/savepoint/state-tables.ts';
import {
  measureDreySavepoint,
  sumOfTables,
  type Written,
  type WrittenTable,
  writeDreySavepoint,
} from './drey/writer.ts';
import { checkDestination } from './staging.ts';
import { localStorage } from './storage.ts';

/** A new folder. A dry run needs none. */
export type Destination = string | undefined;

export interface WriteOptions {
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

/** Writes the result of a tool. */
export class Publisher {
  private constructor(
    private readonly path: string | undefined,
    private readonly input: SavedContents | undefined,
  ) {}

  /** Refuses at once a destination that could not be written. */
  static async to(out: Destination, { dryRun }: WriteOptions, input?: SavedContents): Promise<Publisher> {
    if (dryRun) return new Publisher(undefined, input);
    if (typeof out !== 'string' || out === '') {
      throw new DreyError('INVALID_OPTION', 'There is no folder to write to.', {
        hint: 'Name a new folder, or pass --dry-run.',
      });
    }
    if (input && relative(resolve(input.path), resolve(out)).split(sep)[0] !== '..') {
      throw new DreyError('OUTPUT_CONFLICT', `Cannot write to ${out}: that would change the input, ${input.path}.`, {
        hint: 'Choose a new folder beside it.',
      });
    }
    await checkDestination(localStorage, out);
    return new Publisher(out, input);
  }

  /** `origins` gives the input's name for each table that has a new one. */
  async publish(draft: SavepointDraft, origins?: ReadonlyMap<string, string>): Promise<WriteReport> {
    const { path, input } = this;
    const tables = await (path === undefined
      ? measureDreySavepoint(draft)
      : writeDreySavepoint(localStorage, path, draft));
    const before = new Map(input && stateTables(input).map(({ name, state }) => [name, sumOfTables(state.chunks)]));
    return {
      path,
      ...sumOfTables(tables),
      before: input && sumOfTables([...before.values()]),
      tables: tables.map((table) => ({ ...table, before: before.get(origins?.get(table.table) ?? table.table) })),
    };
  }
}
