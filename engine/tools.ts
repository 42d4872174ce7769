// The tools that hold saved state against a job. They build its graph, and start none of it.
import { DreyError } from '../core/errors.ts';
import type { SavedContents } from '../core/savepoint/model.ts';
import { type DeclaredOperator, refusal } from '../core/savepoint/restore-plan.ts';
import type { TableShape } from '../core/savepoint/state-tables.ts';
import { type BootstrapOptions, bootstrapped } from '../core/tools/bootstrap.ts';
import { type CheckOptions, type CheckReport, checkRestore } from '../core/tools/check.ts';
import { type ConvertOptions, planConversion } from '../core/tools/convert.ts';
import { type Estimate, type EstimateOptions, estimateSize } from '../core/tools/estimate.ts';
import { carriedOut, type MigrateOptions, type MigrationLog, migrated } from '../core/tools/migrate.ts';
import type { FlinkOptions } from '../formats/flink/options.ts';
import { contentsOf, type SavepointLike } from '../formats/open.ts';
import { type Destination, publish, type WriteOptions, type WriteReport } from '../formats/publish.ts';
import type { CsvOptions } from '../formats/records/state-rows.ts';
import type { JobDefinition } from './api/job.ts';
import type { AgainstOption, MigratorsOption } from './flink-tools.ts';

export interface JobOption {
  /** A definition, or the file that exports one. */
  readonly job: JobDefinition | string | URL;
  /** Only those that the job's graph depends on are needed. */
  readonly params?: Readonly<Record<string, unknown>>;
  /** The default is the job's own. */
  readonly parallelism?: number;
}

const isAgainst = (options: object): options is AgainstOption => 'against' in options && options.against !== undefined;

/** Says what a restore would do with each state: drey's into a job, or Flink's into the job that wrote `against`. */
export async function check(
  savepoint: SavepointLike,
  options: ((JobOption & FlinkOptions) | AgainstOption) & CheckOptions,
): Promise<CheckReport> {
  if (isAgainst(options)) return (await import('./flink-tools.ts')).checkAgainst(savepoint, options);
  const [input, { operators }] = [await contentsOf(savepoint, options), await declare(options)];
  return checkRestore(await named(input, operators, options), operators, options);
}

/** Writes a savepoint that has the job's types and versions, or the serializers that `against` has. */
export async function migrate(
  savepoint: SavepointLike,
  out: Destination,
  options: (JobOption | (AgainstOption & MigratorsOption)) & MigrateOptions,
): Promise<WriteReport & MigrationLog> {
  if (isAgainst(options)) return (await import('./flink-tools.ts')).migrateAgainst(savepoint, out, options);
  const [input, { operators }] = [await contentsOf(savepoint), await declare(options)];
  return publish(input, out, options, (scratch) => migrated(input, operators, scratch, options));
}

/** Writes a savepoint of drey with the state of one of Flink's, which counts as version 1. */
export async function convert(
  flinkSavepoint: SavepointLike,
  out: Destination,
  options: JobOption & ConvertOptions & FlinkOptions,
): Promise<WriteReport & MigrationLog> {
  const contents = await contentsOf(flinkSavepoint, options);
  if (!contents.foreign) {
    throw new DreyError('INVALID_OPTION', `${contents.path} is a savepoint of drey already.`, {
      hint: 'To give it the types of a changed job, run "drey migrate".',
    });
  }
  const { name, operators } = await declare(options);
  const input = await named(contents, operators, options);
  return publish(input, out, options, async (scratch) => {
    const { savepoint, plan, origins } = await planConversion(input, operators, options, Date.now());
    if (plan.problems.length > 0) throw refusal(input.path, plan.problems, 'convert');
    return { ...(await carriedOut(plan, { ...savepoint, job: name }, operators, scratch, options)), origins };
  });
}

/** Every uid that the job or the options spell names the operator of Flink that has its hash. */
async function named(
  savepoint: SavedContents,
  job: readonly DeclaredOperator[],
  { drop = [], renameUids, renameStates }: ConvertOptions,
) {
  if (!savepoint.foreign) return savepoint;
  const { withUids } = await import('../formats/flink/upgrade/uids.ts');
  return withUids(savepoint, [
    ...job.map(({ uid }) => uid),
    ...drop,
    ...Object.keys({ ...renameUids, ...renameStates }),
  ]);
}

/** Writes a first savepoint for a job. */
export async function bootstrap(
  out: Destination,
  options: JobOption & BootstrapOptions & CsvOptions & WriteOptions,
): Promise<WriteReport> {
  const { name, operators } = await declare(options);
  const { csvStateRows } = await import('../formats/records/state-rows.ts');
  const { checkReadOptions } = await import('./connectors/file-source.ts');
  const csv = { encoding: options.encoding, decimalMark: options.decimalMark, dateOrder: options.dateOrder };
  checkReadOptions(csv, 'bootstrap');
  const readCsv = (path: string, table: TableShape) => csvStateRows(path, table, csv);
  return publish(undefined, out, options, (scratch) => ({
    draft: bootstrapped(name, operators, scratch, { ...options, readCsv }),
  }));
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
  const job = typeof given === 'string' || given instanceof URL ? await loadJob(given) : given;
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
