// The tools that hold a Flink savepoint against one of the new Flink job.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { DreyError, show } from '../core/errors.ts';
import type { SavedContents } from '../core/savepoint/model.ts';
import { isPlainObject } from '../core/schema/json.ts';
import type { CheckOptions, CheckReport } from '../core/tools/check.ts';
import type { MigrateOptions, MigrationLog } from '../core/tools/migrate.ts';
import type { FlinkOptions } from '../formats/flink/options.ts';
import { checkUpgrade } from '../formats/flink/upgrade/check.ts';
import { type FlinkMigrators, migratedFor } from '../formats/flink/upgrade/migrate.ts';
import { withUids } from '../formats/flink/upgrade/uids.ts';
import { contentsOfBoth, type SavepointLike } from '../formats/open.ts';
import { type Destination, publish, type WriteReport } from '../formats/publish.ts';

export interface AgainstOption extends FlinkOptions {
  /** Any savepoint of the new Flink job. Only its operators and serializers count, so it may hold next to nothing. */
  readonly against: SavepointLike;
}

export interface MigratorsOption {
  /** Functions by `uid.state`, or the file that exports them as its default. */
  readonly migrators?: FlinkMigrators | string;
}

export async function checkAgainst(
  savepoint: SavepointLike,
  options: AgainstOption & CheckOptions,
): Promise<CheckReport> {
  return checkUpgrade(...(await openBoth(savepoint, options, options.drop)), options.drop);
}

export async function migrateAgainst(
  savepoint: SavepointLike,
  out: Destination,
  options: AgainstOption & MigratorsOption & MigrateOptions,
): Promise<WriteReport & MigrationLog> {
  const migrators = await migratorsOf(options);
  const [input, next] = await openBoth(savepoint, options, [...(options.drop ?? []), ...Object.keys(migrators)]);
  return publish(input, out, options, (scratch) => migratedFor(input, next, migrators, scratch, options));
}

async function openBoth(
  savepoint: SavepointLike,
  options: AgainstOption,
  names: readonly string[] = [],
): Promise<[SavedContents, SavedContents]> {
  const [saved, next] = await contentsOfBoth([savepoint, options.against], options);
  const uids = [...names, ...[saved, next].flatMap(({ operators }) => operators.map(({ uid }) => uid))];
  return [withUids(saved, uids), withUids(next, uids)];
}

async function migratorsOf({ migrators = {} }: MigratorsOption): Promise<FlinkMigrators> {
  const hint = "Write: export default { 'uid.state': (old) => ({ ...old, added: 0 }) }.";
  let given: unknown = migrators;
  if (typeof migrators === 'string') {
    if (!existsSync(migrators))
      throw new DreyError('NOT_FOUND', `There is no file of migrators ${migrators}.`, { hint });
    const [{ bundle }, { importDefault }] = await Promise.all([import('./bundle-job.ts'), import('./load-job.ts')]);
    given = await importDefault(migrators, await bundle(resolve(migrators), 'the migrators'));
  }
  if (isPlainObject(given) && Object.values(given).every((each) => typeof each === 'function'))
    return given as FlinkMigrators;
  const subject = typeof migrators === 'string' ? `The default export of ${migrators}` : 'The option migrators';
  throw new DreyError('INVALID_OPTION', `${subject} is ${show(given)}, not an object of functions.`, { hint });
}
