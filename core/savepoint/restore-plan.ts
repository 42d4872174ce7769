// Decides, before anything runs, what becomes of each saved state in a job.
import { columnCodec } from '../columns/codec.ts';
import type { Batch } from '../columns/column.ts';
import { numbersToColumn } from '../columns/numbers.ts';
import { DreyError, quoteAll } from '../errors.ts';
import { DEFAULT_MAX_PARALLELISM } from '../keys/key-groups.ts';
import { evolve } from '../schema/evolve.ts';
import { childrenOf, describeType, sameType, type Type } from '../schema/types.ts';
import { type DeclaredState, planValueMigration } from './migration.ts';
import { type Chunk, isKeyed, type OperatorInfo, type SavedContents, type SavedState, total } from './model.ts';

export interface DeclaredOperator {
  readonly uid: string;
  readonly keyType?: Type;
  readonly parallelism?: number;
  /** Only if the job sets it. */
  readonly maxParallelism?: number;
  readonly states: readonly DeclaredState[];
}

export interface RestoreOptions {
  /** Operators (`uid`) and states (`uid.state`) to leave behind. */
  readonly drop?: readonly string[];
  readonly allowDrained?: boolean;
}

/** An operator as it was saved, with chunks that read as the job's own types. */
export interface OperatorRestore extends Omit<OperatorInfo, 'states'> {
  readonly states: ReadonlyMap<string, readonly Chunk[]>;
}

export interface Problem {
  readonly message: string;
  readonly remedy: string;
}

export interface RestorePlan {
  readonly operators: ReadonlyMap<string, OperatorRestore>;
  readonly problems: readonly Problem[];
}

/** `now` stamps the entries of a state whose TTL is new. */
export function planRestore(
  savepoint: SavedContents,
  job: readonly DeclaredOperator[],
  options: RestoreOptions,
  now: number,
): RestorePlan {
  const problems: Problem[] = [];
  const operators = new Map<string, OperatorRestore>();
  const drops = new Set(options.drop);
  const names = savepoint.operators.flatMap(({ uid, states }) => [uid, ...states.map(({ name }) => `${uid}.${name}`)]);
  for (const drop of drops) {
    if (names.includes(drop)) continue;
    problems.push({ message: `There is no "${drop}" to drop.`, remedy: `The savepoint holds ${quoteAll(names)}.` });
  }
  if (savepoint.drained && !options.allowDrained) {
    problems.push({
      message: 'It was drained: its timers and windows have all fired, so going on can give wrong results.',
      remedy: 'Pass --allow-drained to go on anyway.',
    });
  }
  const newcomers = job
    .filter(({ uid }) => !savepoint.operators.some((saved) => saved.uid === uid))
    .map(({ uid }) => uid);

  for (const saved of savepoint.operators) {
    if (drops.has(saved.uid)) continue;
    const kept = saved.states.filter(
      (state) => total(state.chunks, 'rows') > 0 && !drops.has(`${saved.uid}.${state.name}`),
    );
    const declared = job.find(({ uid }) => uid === saved.uid);
    if (declared) {
      operators.set(saved.uid, planOperator({ ...saved, states: kept }, declared, now, problems));
    } else if (kept.length > 0) {
      const rename = newcomers.length > 0 ? ` New in the job, if it was renamed: ${quoteAll(newcomers)}.` : '';
      problems.push({
        message: `Operator "${saved.uid}" has state, but the job has no such uid.${rename}`,
        remedy: `Give the operator its old uid, or pass --drop ${saved.uid} to lose its state.`,
      });
    }
  }
  return { operators, problems };
}

export function refusal(path: string, problems: readonly Problem[]): DreyError {
  const list = problems.map(({ message }) => `\n  - ${message}`).join('');
  return new DreyError('RESTORE_REFUSED', `Cannot restore from ${path}:${list}`, {
    hint: [...new Set(problems.map(({ remedy }) => remedy))].join('\n'),
  });
}

function planOperator(
  saved: OperatorInfo<SavedState>,
  declared: DeclaredOperator,
  now: number,
  problems: Problem[],
): OperatorRestore {
  const hasKeys = saved.states.some(isKeyed);
  const keyType = hasKeys && declared.keyType ? inSavedOrder(declared.keyType, saved.keyType!) : declared.keyType;
  if (hasKeys && declared.keyType && !isSameKey(saved.keyType!, keyType!)) {
    problems.push({
      message: `Operator "${saved.uid}" was keyed by ${describeType(saved.keyType!)}, but the job declares ${describeType(declared.keyType)}.`,
      remedy: 'Declare the saved key type.',
    });
  }
  const maxParallelism = hasKeys ? saved.maxParallelism : (declared.maxParallelism ?? DEFAULT_MAX_PARALLELISM);
  const asSaved = `Operator "${saved.uid}" was saved with a max parallelism of ${maxParallelism}`;
  if ((declared.maxParallelism ?? maxParallelism) !== maxParallelism) {
    problems.push({
      message: `${asSaved}, but the job sets ${declared.maxParallelism}.`,
      remedy: `Set ${maxParallelism}, or leave it unset.`,
    });
  } else if (hasKeys && (declared.parallelism ?? 1) > maxParallelism) {
    problems.push({
      message: `${asSaved}, so it cannot run at ${declared.parallelism}.`,
      remedy: `Run it at a parallelism of ${maxParallelism} or less.`,
    });
  }
  const states = new Map<string, Chunk[]>();
  for (const state of saved.states) {
    const table = `${saved.uid}.${state.name}`;
    const wanted = declared.states.find(({ name }) => name === state.name);
    if (!wanted) {
      problems.push({
        message: `State "${table}" has rows, but the job does not declare it.`,
        remedy: `Declare it, or pass --drop ${table} to lose it.`,
      });
      continue;
    }
    if (state.windows !== undefined && wanted.windows !== undefined && state.windows !== wanted.windows) {
      problems.push({
        message: `Operator "${saved.uid}" was saved with ${state.windows}, but the job declares ${wanted.windows}.`,
        remedy: `Declare the saved windows, or pass --drop ${saved.uid} to lose those that are open.`,
      });
    }
    const { adapt, mismatches } = planState(saved, state, wanted, now);
    for (const mismatch of mismatches) {
      problems.push({
        message: `State "${table}": ${mismatch}.`,
        remedy:
          'Declare the saved type, or raise the version and add a migrator: { version: 2, migrateFrom: { 1: migrator(Old, convert) } }.',
      });
    }
    states.set(
      state.name,
      state.chunks.map((chunk) => ({ ...chunk, read: () => adapt(chunk.read()) })),
    );
  }
  return { ...saved, keyType, maxParallelism, states };
}

function planState(operator: OperatorInfo, saved: SavedState, declared: DeclaredState, now: number) {
  const describeKind = ({ kind, windowed }: SavedState | DeclaredState) =>
    `${windowed ? 'windowed ' : ''}${kind} state`;
  if (describeKind(saved) !== describeKind(declared)) {
    const mismatch = `it was saved as ${describeKind(saved)}, but the job declares ${describeKind(declared)}`;
    return { mismatches: [mismatch], adapt: (batch: Batch) => batch };
  }
  const values = planValueMigration(operator, saved, declared);
  const [before, after] = [saved.mapKeyType, declared.mapKeyType];
  const mapKeys = before && after && !sameType(before, after) ? evolve(before, after) : undefined;
  const restamps = declared.ttl !== undefined && declared.ttl.clock !== saved.ttl?.clock;
  const stamp = declared.ttl?.clock === 'event' ? (operator.watermark ?? now) : now;

  const adapt = (batch: Batch): Batch => {
    const columns = { ...batch.columns };
    if (values.apply) columns.value = values.apply(batch);
    if (mapKeys) {
      const keys = columnCodec(before!).decode(columns.map_key!);
      columns.map_key = columnCodec(after!).encode(keys.map(mapKeys.convert));
    }
    if (restamps) columns.last_access = numbersToColumn('date', new Float64Array(batch.length).fill(stamp));
    return { length: batch.length, columns };
  };
  return {
    adapt,
    mismatches: [...values.problems, ...(mapKeys?.problems.map((problem) => `in the map key, ${problem}`) ?? [])],
  };
}

/** The order of a composite key's fields decides its key group, so a job that reorders them keeps the saved order. */
function inSavedOrder(declared: Type, saved: Type): Type {
  if (declared.kind !== 'object' || saved.kind !== 'object') return declared;
  const rank = (name: string) => saved.fields.findIndex((field) => field.name === name);
  const fields = declared.fields
    .map((field) => ({ ...field, type: inSavedOrder(field.type, saved.fields[rank(field.name)]?.type ?? field.type) }))
    .sort((a, b) => rank(a.name) - rank(b.name));
  return { ...declared, fields };
}

/** Whether every saved key is a declared one, stored and hashed alike. An enum may have gained members. */
function isSameKey(saved: Type, declared: Type): boolean {
  const layout = (type: Type) => JSON.stringify(columnCodec(type).columnType);
  const kinds = (type: Type): unknown[] => [type.kind, childrenOf(type).map(kinds)];
  const isAlike = layout(saved) === layout(declared) && String(kinds(saved)) === String(kinds(declared));
  return isAlike && evolve(saved, declared).problems.length === 0;
}
