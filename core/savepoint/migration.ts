import { columnCodec } from '../columns/codec.ts';
import type { Batch, Column } from '../columns/column.ts';
import { DreyError, messageOf, show } from '../errors.ts';
import { compileAssert } from '../schema/check.ts';
import { evolve } from '../schema/evolve.ts';
import { sameType, someType, type Type } from '../schema/types.ts';
import type { Migrator } from '../state/descriptors.ts';
import type { OperatorInfo, StateInfo } from './model.ts';

export interface DeclaredState extends StateInfo {
  readonly migrators: Readonly<Record<number, Migrator>>;
}

/** How the `value` column of a saved state becomes that of a declared one. It can when there are no problems. */
export interface ValueMigration {
  readonly problems: readonly string[];
  /** Absent where the column can stay as it is. */
  readonly apply?: (batch: Batch) => Column;
}

type Step = (value: unknown) => unknown;

export function planValueMigration(operator: OperatorInfo, saved: StateInfo, declared: DeclaredState): ValueMigration {
  if (saved.version > declared.version) {
    return {
      problems: [`it was saved at version ${saved.version}, which is newer than the job's ${declared.version}`],
    };
  }
  const isUnchanged = saved.version === declared.version && sameType(saved.valueType, declared.valueType);
  // A rule such as `min` is not saved, so it may be new: then the values are checked against it.
  if (isUnchanged && !someType(declared.valueType, (type) => type.refine !== undefined)) return { problems: [] };

  const stages: Migrator[] = [];
  for (let version = saved.version; version < declared.version; version++) {
    const migrator = declared.migrators[version];
    if (migrator) stages.push(migrator);
  }
  const types = [...stages.map((stage) => stage.type), declared.valueType];
  const { convert, problems } = evolve(saved.valueType, types[0]!);
  const steps: Step[] = [convert, checked(types[0]!, 'The saved value')];
  stages.forEach((stage, index) => {
    steps.push(stage.migrate, checked(types[index + 1]!, "A migrator's result"));
  });

  const [before, after] = [columnCodec(saved.valueType), columnCodec(declared.valueType)];
  const apply = (batch: Batch) => {
    const migrated = before.decode(batch.columns.value!).map((value, row) => {
      try {
        return steps.reduce((current, step) => step(current), value);
      } catch (error) {
        throw rowFailure(operator, saved, batch, row, error);
      }
    });
    return after.encode(migrated);
  };
  return { problems, apply };
}

function checked(type: Type, subject: string): Step {
  const assert = compileAssert(type, subject);
  return (value) => {
    assert(value);
    return value;
  };
}

function rowFailure(operator: OperatorInfo, state: StateInfo, batch: Batch, row: number, cause: unknown): DreyError {
  const keys = batch.columns.key;
  const key = keys ? `, key ${show(columnCodec(operator.keyType!).decode(keys)[row])}` : '';
  return new DreyError('RESTORE_REFUSED', `Cannot restore "${operator.uid}.${state.name}"${key}: ${messageOf(cause)}`, {
    hint: 'Give the state a migrator whose result fits the schema for every saved value.',
    cause,
  });
}
