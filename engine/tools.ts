// The tools that hold saved state against a job. They build its graph, and start none of it.
import { DreyError } from '../core/errors.ts';
import type { TableShape } from '../core/savepoint/state-tables.ts';
import { type BootstrapOptions, bootstrapped } from '../core/tools/bootstrap.ts';
import { type CheckOptions, type CheckReport, checkRestore } from '../core/tools/check.ts';
import { type Estimate, type EstimateOptions, estimateSize } from '../core/tools/estimate.ts';
import { type MigrateOptions, type MigrationLog, migrated } from '../core/tools/migrate.ts';
import { Scratch } from '../core/tools/scratch.ts';
import { contentsOf, type SavepointLike } from '../formats/open.ts';
import { type Destination, Publisher, type WriteOptions, type WriteReport } from '../formats/publish.ts';
import type { CsvOptions } from '../formats/records/state-rows.ts';
import type { JobDefinition } from './api/job.ts';

export interface JobOption {
  /** A definition, or the file that exports one. */
  readonly job: JobDefinition | string;
  /** Only those that the job's graph depends on are needed. */
  readonly params?: Readonly<Record<string, unknown>>;
  /** The default is the job's own. */
  readonly parallelism?: number;
}

/** Says what a restore would do with each state. */
export async function check(savepoint: SavepointLike, options: JobOption & CheckOptions): Promise<CheckReport> {
  return checkRestore(await contentsOf(savepoint), (await declare(options)).operators, options);
}

/** Writes a savepoint that has the job's types and versions. */
export async function migrate(
  savepoint: SavepointLike,
  out: Destination,
  options: JobOption & MigrateOptions,
): Promise<WriteReport & MigrationLog> {
  const [input, { operators }] = [await contentsOf(savepoint), await declare(options)];
  const publisher = await Publisher.to(out, options, input);
  return Scratch.during(async (scratch) => {
    const { draft, log } = await migrated(input, operators, scratch, options);
    return { ...(await publisher.publish(draft)), ...log };
  });
}

/** Writes a first savepoint for a job. */
export async function bootstrap(
  out: Destination,
  options: JobOption & BootstrapOptions & CsvOptions & WriteOptions,
): Promise<WriteReport> {
  const [{ name, operators }, publisher] = [await declare(options), await Publisher.to(out, options)];
  const { csvStateRows } = await import('../formats/records/state-rows.ts');
  const { checkReadOptions } = await import('./connectors/file-source.ts');
  const csv = { encoding: options.encoding, decimalMark: options.decimalMark, dateOrder: options.dateOrder };
  checkReadOptions(csv, 'bootstrap');
  const readCsv = (path: string, table: TableShape) => csvStateRows(path, table, csv);
  return Scratch.during((scratch) =>
    publisher.publish(bootstrapped(name, operators, scratch, { ...options, readCsv })),
  );
}

/** How large a job's state will be, from its schemas alone. */
export async function estimate(options: JobOption & EstimateOptions): Promise<Estimate> {
  return estimateSize((await declare(options)).operators, options);
}

/** The engine is slow to load, and the other tools need none of it. */
async function declare({ job: given, params = {}, parallelism }: JobOption) {
  const [{ loadJob }, { bindSomeParams }, { checkPlacement, Layout }] = await Promise.all([
    import('./load-job.ts'),
    import('./api/params.ts'),
    import('./runtime/layout.ts'),
  ]);
  const job = typeof given === 'string' ? await loadJob(given) : given;
  const placement = checkPlacement('the check', {
    ...job.placement,
    parallelism: parallelism ?? job.placement.parallelism,
  });
  const bound = bindSomeParams(job, params);
  try {
    return { name: job.name, operators: new Layout(job.plan(bound).graph, placement).declared() };
  } catch (error) {
    if (!(error instanceof DreyError)) throw error;
    const hint = `${error.hint ? `${error.hint}\n` : ''}If the job needs a parameter to build its graph, pass it with --param NAME=VALUE.`;
    throw new DreyError(error.code, error.message, { hint, cause: error.cause });
  }
}
