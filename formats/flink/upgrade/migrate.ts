// A Flink savepoint rewritten for the job that wrote another.
import { DreyError } from '../../../core/errors.ts';
import {
  type Chunk,
  type OperatorInfo,
  type SavedContents,
  type StateInfo,
  total,
} from '../../../core/savepoint/model.ts';
import { type Finding, type Problem, refusal } from '../../../core/savepoint/restore-plan.ts';
import { findOperator, findTable, tableOf } from '../../../core/savepoint/state-tables.ts';
import { refuseCollisions } from '../../../core/tools/key-collisions.ts';
import type { Migrated } from '../../../core/tools/migrate.ts';
import { type MigrateOptions, Rewriter } from '../../../core/tools/rewriter.ts';
import type { Scratch } from '../../../core/tools/scratch.ts';
import { chunksOf, unread } from '../../../core/tools/task.ts';
import { keySerializerFor } from '../keyed/layout.ts';
import { type FlinkOperator, flinkOperatorOf, flinkStateOf } from '../origin.ts';
import { hasOutcome } from './compatibility.ts';
import { declarationOf, findingOf, type OperatorPair, pairUp, type SavedOperator } from './pairs.ts';
import { type KeyChange, planStateMigration, type StateMigration } from './state-migration.ts';
import { type FlinkMigrator, planValues } from './targets.ts';

/** By `uid.state`. The one named `uid._key` converts an operator's keys. */
export type FlinkMigrators = Readonly<Record<string, FlinkMigrator>>;

const KEY = '._key';

interface OperatorMigration {
  readonly target: OperatorInfo;
  readonly keyChange?: KeyChange;
  readonly movesKeys: boolean;
  readonly states: readonly StateMigration[];
}

export async function migratedFor(
  savepoint: SavedContents,
  next: SavedContents,
  migrators: FlinkMigrators,
  scratch: Scratch,
  options: MigrateOptions,
): Promise<Migrated> {
  const { pairs, unclaimed, findings: others } = pairUp(savepoint, next, options.drop);
  const planner = new Planner(pairs, migratorsByName(savepoint, migrators));
  const plans = pairs.map((pair) => planner.plan(pair));
  const problems = [
    ...unclaimed.filter(({ saved }) => saved.states.some(hasRows)).map(({ problem }) => problem),
    ...planner.problems,
  ];
  if (problems.length > 0) throw refusal(savepoint.path, problems, 'migrate');

  for (const { target, keyChange, states } of plans) {
    const byName = new Map(states.map((plan) => [plan.target.name, plan]));
    await refuseCollisions({ ...target, keys: keyChange?.keys, plans: byName }, scratch, options);
  }
  const rewriter = new Rewriter([...planner.findings, ...others], scratch, options);
  const operators = plans.map(({ target: operator, movesKeys, states }) => {
    async function* migrated(plan: StateMigration): AsyncGenerator<Chunk> {
      const table = tableOf(operator, plan.target);
      if (movesKeys && isKeyedForm(plan.target)) yield* rewriter.regrouped(plan, table);
      else yield* plan.adapt ? rewriter.inPlace(plan, table) : chunksOf(plan.saved, 'Writing', options, unread);
      await plan.newNulls?.check(options);
    }
    return { ...operator, states: states.map((plan) => ({ ...plan.target, chunks: migrated(plan) })) };
  });
  return { draft: { ...savepoint, operators }, log: rewriter.log };
}

const hasRows = ({ chunks }: SavedOperator['states'][number]) => total(chunks, 'rows') !== 0;
const isKeyedForm = (state: StateInfo) => flinkStateOf(state).form === 'keyed';
const hasKeyedRows = ({ states }: SavedOperator) => states.some((state) => isKeyedForm(state) && hasRows(state));
const hasRawState = ({ states }: SavedOperator) => states.some((state) => flinkStateOf(state).form === 'raw');

/** A name that fits nothing would leave its state unmigrated without a word. */
function migratorsByName(savepoint: SavedContents, migrators: FlinkMigrators): Map<string, FlinkMigrator> {
  const fullName = (name: string) => {
    const operator = name.endsWith(KEY) ? findOperator(savepoint, name.slice(0, -KEY.length)) : undefined;
    const table = operator ? undefined : findTable(savepoint, name);
    if (operator ? operator.keyType : declarationOf(table!.state)) return table?.name ?? name;
    throw new DreyError('INVALID_OPTION', `"${name}" has nothing that a migrator could convert.`, {
      hint: 'Name a state that the job declares, or UID._key for the keys of a keyed operator.',
    });
  };
  return new Map(Object.entries(migrators).map(([name, migrate]) => [fullName(name), migrate]));
}

class Planner {
  readonly problems: Problem[] = [];
  readonly findings: Finding[] = [];
  private readonly now = Date.now();
  /** For each saved max parallelism that must stay, the operator that is the reason. */
  private readonly fixed = new Map<number, string>();

  constructor(
    pairs: readonly OperatorPair[],
    private readonly migrators: ReadonlyMap<string, FlinkMigrator>,
  ) {
    // Flink gives a chain of operators one max parallelism, and a savepoint does not tell which are chained.
    for (const pair of pairs) {
      const { saved, wanted } = pair;
      const isStuck = hasRawState(saved) || (hasKeyedRows(saved) && this.keyedAs(pair).keyHash === 'unknown');
      if (isStuck && saved.maxParallelism !== wanted.maxParallelism) this.fixed.set(saved.maxParallelism, saved.uid);
    }
  }

  plan(pair: OperatorPair): OperatorMigration {
    const { saved, wanted } = pair;
    const stuck = this.fixed.get(saved.maxParallelism);
    const { maxParallelism } = stuck === undefined ? wanted : saved;
    const keyChange = this.keyChange(pair);
    const { keyType, keyHash } = keyChange ? this.keyedAs(pair) : saved;
    const foreign: FlinkOperator = { ...flinkOperatorOf(saved), ...(keyChange && { keyed: keyChange.context }) };
    const target = {
      ...saved,
      keyType,
      keyHash,
      foreign,
      maxParallelism,
      parallelism: Math.min(saved.parallelism, maxParallelism),
    };
    const regroups = maxParallelism !== saved.maxParallelism;
    const keyNotes = [
      ...pair.key.map(({ text }) => text),
      ...(regroups ? [`max parallelism ${saved.maxParallelism} becomes ${maxParallelism}`] : []),
      ...(maxParallelism === wanted.maxParallelism
        ? []
        : [
            `max parallelism stays ${maxParallelism}, since "${stuck}" cannot be regrouped: the new job must set that, or none`,
          ]),
    ];

    const states = pair.states.map((each) => {
      const name = `${saved.uid}.${each.saved.name}`;
      const plan = planStateMigration(saved, each, this.migrators.get(name), keyChange, this.now);
      const isEmpty = !hasRows(each.saved);
      if (isEmpty && plan.mismatches.length > 0) return undefined; // the new job will register it afresh
      for (const text of plan.mismatches) {
        const keep =
          each.kinds?.areAlike === false
            ? 'Declare it as it was saved'
            : `Give "${name}" a migrator with --migrators FILE`;
        this.problems.push({
          message: `State "${name}": ${text}.`,
          remedy: `${keep}, or pass --drop ${name} to lose it.`,
        });
      }
      const notes = [...plan.notes, ...(isKeyedForm(each.saved) || each.saved.name.startsWith('_raw') ? keyNotes : [])];
      this.findings.push(findingOf(saved, each.saved, plan.verdict, notes));
      return plan;
    });
    return {
      target,
      keyChange,
      movesKeys: regroups || keyChange !== undefined,
      states: states.filter((plan) => plan !== undefined),
    };
  }

  /** The operator whose key serializer the result has. */
  private keyedAs({ saved, wanted, key }: OperatorPair): SavedOperator {
    const mustChange = hasOutcome(key, 'refuses', 'evolves') || flinkOperatorOf(saved).keyed?.key.isLegacy;
    return mustChange && wanted.keyType ? wanted : saved;
  }

  private keyChange(pair: OperatorPair): KeyChange | undefined {
    const { saved, key } = pair;
    const [model, migrate] = [this.keyedAs(pair), this.migrators.get(saved.uid + KEY)];
    if (model === saved && !migrate) return undefined;
    const before = flinkOperatorOf(saved).keyed!;
    const context = { ...before, key: flinkOperatorOf(model).keyed!.key };
    const serializer = keySerializerFor(context);
    const keys = planValues(
      { type: saved.keyType!, snapshot: before.key },
      { type: serializer.type, snapshot: context.key },
      serializer,
      migrate,
    );
    const refuse = (text: string, remedy: string) =>
      this.problems.push({
        message: `Operator "${saved.uid}": ${text}.`,
        remedy: `${remedy}, or pass --drop ${saved.uid} to lose its state.`,
      });
    const change = key[0]?.text ?? 'its keys change';
    if (hasRawState(saved)) refuse(`${change}, but only the operator can read its raw state`, 'Keep the keys');
    else if (!hasKeyedRows(saved)) return { context, keys };
    else if (model.keyHash === 'unknown')
      refuse(`${change}, and the groups of the new keys follow from a hashCode in the job's own code`, 'Keep the keys');
    else
      for (const text of keys.problems)
        refuse(`in the key, ${text}`, `Give "${saved.uid}${KEY}" a migrator with --migrators FILE`);
    return { context, keys };
  }
}
