import type { Batch } from '../columns/column.ts';
import { DreyError, show } from '../errors.ts';
import { MAX_PARALLELISM_LIMIT } from '../keys/key-groups.ts';
import {
  type Chunk,
  isKeyed,
  type OperatorInfo,
  type SavedContents,
  type SavepointDraft,
  total,
} from '../savepoint/model.ts';
import { withStamps } from '../savepoint/stamps.ts';
import { changeStates, findOperator, findTable, mapStates, type StateTable } from '../savepoint/state-tables.ts';
import { rowCodec } from '../savepoint/tables.ts';
import type { SqlOptions } from '../sql/session.ts';
import { type Duration, MAX_TIME, toMillis } from '../time.ts';
import { arranged } from './arrange.ts';
import { Buckets } from './buckets.ts';
import type { StatementResult } from './edit-sql.ts';
import { type Receipt, withoutKeys } from './find.ts';
import { renamed, withoutParts } from './rename.ts';
import { groupsUnknown } from './row-keys.ts';
import type { Scratch } from './scratch.ts';
import { chunksOf, type ToolOptions, unread } from './task.ts';
import { type Time, timeOf } from './time-options.ts';

/** They are made in this order, and all name things as the input does. */
export interface Edits {
  /** UPDATE, DELETE or INSERT statements. Each sees what those before it did. */
  readonly sql?: string | readonly string[];
  /** Removes the rows that `find` gives for each of these. */
  readonly eraseKeys?: readonly unknown[];
  /** Adds so much to all TTL stamps, or to those of some states, by `uid.state`. */
  readonly shiftStamps?: Duration | Readonly<Record<string, Duration>>;
  /** For every operator that has a watermark or keys, or for some, by uid. */
  readonly watermark?: Time | Readonly<Record<string, Time>>;
  /** Operators (`uid`) and states (`uid.state`). */
  readonly drop?: readonly string[];
  /** For every keyed operator. */
  readonly maxParallelism?: number;
  /** From `uid.state` to the new name of the state alone. */
  readonly renameStates?: Readonly<Record<string, string>>;
  readonly renameUids?: Readonly<Record<string, string>>;
}

export interface EditOptions extends Edits, ToolOptions, SqlOptions {}

export interface EditLog {
  readonly statements: readonly StatementResult[];
  readonly receipt?: Receipt;
}

export async function edited(
  input: SavedContents,
  scratch: Scratch,
  options: EditOptions,
): Promise<{ draft: SavepointDraft; log: EditLog; origins: ReadonlyMap<string, string> }> {
  // Mistakes in the quick edits are found before the slow ones are made.
  const shifts = shiftsOf(input, options.shiftStamps);
  const watermarks = watermarksOf(input, options.watermark);
  const maxParallelism = checkMaxParallelism(options.maxParallelism);
  renamed(withoutParts(input, options.drop), options);

  let savepoint = input;
  let receipt: Receipt | undefined;
  const statements: StatementResult[] = [];
  for (const sql of [options.sql ?? []].flat()) {
    const after = await (await import('./edit-sql.ts')).afterStatement(savepoint, sql, scratch, options);
    savepoint = after.savepoint;
    statements.push(after.result);
  }
  if (options.eraseKeys?.length)
    ({ savepoint, receipt } = await withoutKeys(savepoint, options.eraseKeys, scratch, options));
  savepoint = withoutParts(savepoint, options.drop);

  const operators = savepoint.operators.map((operator) => ({
    ...operator,
    watermark: watermarks.get(operator.uid) ?? operator.watermark,
    ...(maxParallelism &&
      isRegrouped(operator, input) && { maxParallelism, parallelism: Math.min(operator.parallelism, maxParallelism) }),
  }));
  savepoint = await changeStates({ ...savepoint, operators }, async (table) => {
    const { operator, state } = table;
    const [shift, watermark] = [shifts(table), watermarks.get(operator.uid)];
    const regroups = isKeyed(state) && operator.maxParallelism !== findOperator(input, operator.uid).maxParallelism;
    let change = shift
      ? (batch: Batch) => withStamps(batch, (stamp) => Math.max(-MAX_TIME, Math.min(stamp + shift, MAX_TIME)))
      : undefined;
    if (watermark !== undefined && operator.role === 'source')
      change = (batch) => withSplitsAtMost(watermark, batch, table);
    if (regroups && operator.keyHash === 'unknown' && total(state.chunks, 'rows') !== 0)
      throw groupsUnknown(table, 'regroup');
    if (!change && !regroups) return state;
    const [buckets, chunks] = [new Buckets(table, scratch), [] as Chunk[]];
    for await (const chunk of chunksOf(table, 'Editing', options)) {
      const batch = change ? change(chunk.read()) : chunk.read();
      if (regroups) buckets.add(batch);
      else chunks.push(scratch.keep(batch, table.columns));
    }
    for await (const batch of arranged(buckets, options)) chunks.push(scratch.keep(batch, table.columns));
    return { ...state, chunks };
  });

  const { savepoint: result, origins } = renamed(savepoint, options);
  const draft = mapStates(result, (table) => ({ ...table.state, chunks: chunksOf(table, 'Writing', options, unread) }));
  return { draft, log: { statements, receipt }, origins };
}

/**
 * Flink checks the max parallelism of every operator. One that cannot run in parallel has 1, whatever the job sets.
 * Where all have 1, that is what the job set.
 */
const isRegrouped = ({ keyType, foreign, maxParallelism }: OperatorInfo, { operators }: SavedContents) =>
  foreign ? maxParallelism > 1 || operators.every((each) => each.maxParallelism === 1) : keyType !== undefined;

/** A split that stayed ahead would take the source's watermark back to where it was. */
function withSplitsAtMost(watermark: number, batch: Batch, { fields }: StateTable): Batch {
  const codec = rowCodec<{ value?: { watermark?: Date } }>(fields);
  const rows = codec.decode(batch);
  for (const { value } of rows) if (Number(value?.watermark) > watermark) value!.watermark = new Date(watermark);
  return codec.encode(rows);
}

function shiftsOf(savepoint: SavedContents, given: Edits['shiftStamps'] = 0): (table: StateTable) => number {
  const millis = (shift: Duration) => toMillis(shift, 'The shift of the stamps', -Infinity);
  const forAll = typeof given === 'object' ? 0 : millis(given);
  const shifts = new Map<string, number>();
  for (const [name, shift] of typeof given === 'object' ? Object.entries(given) : []) {
    const table = findTable(savepoint, name);
    if (!table.state.ttl)
      throw new DreyError('INVALID_OPTION', `"${name}" has no TTL, and so no stamps.`, {
        hint: 'Give it one with "drey compact --ttl".',
      });
    shifts.set(table.name, millis(shift));
  }
  return ({ name, state }) => (state.ttl ? (shifts.get(name) ?? forAll) : 0);
}

function watermarksOf(savepoint: SavedContents, given: Edits['watermark'] = {}): Map<string, number> {
  if (savepoint.foreign && (typeof given !== 'object' || given instanceof Date || Object.keys(given).length > 0))
    throw new DreyError('INVALID_OPTION', 'A Flink savepoint holds no watermarks.', { hint: 'Leave out --watermark.' });
  const timed = savepoint.operators.filter(({ watermark, keyType }) => watermark !== undefined || keyType);
  const entries =
    typeof given === 'object' && !(given instanceof Date)
      ? Object.entries(given)
      : timed.map(({ uid }) => [uid, given] as const);
  return new Map(entries.map(([uid, time]) => [findOperator(savepoint, uid).uid, timeOf(time, 'The watermark')]));
}

function checkMaxParallelism(max: number | undefined): number | undefined {
  if (max === undefined || (Number.isInteger(max) && max >= 1 && max <= MAX_PARALLELISM_LIMIT)) return max;
  throw new DreyError('INVALID_OPTION', `The max parallelism is ${show(max)}.`, {
    hint: `Pass a whole number from 1 to ${MAX_PARALLELISM_LIMIT}.`,
  });
}
