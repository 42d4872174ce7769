// What becomes of one saved state in a savepoint for the new job.
import type { Migration } from '../../../core/savepoint/migration.ts';
import type { OperatorInfo, StateInfo } from '../../../core/savepoint/model.ts';
import { adapter, type StatePlan } from '../../../core/savepoint/state-plan.ts';
import { tableOf } from '../../../core/savepoint/state-tables.ts';
import { NewNulls } from '../../../core/tools/new-nulls.ts';
import { type StateHeader, stateBody } from '../header.ts';
import { EntryLayout, type KeyedContext } from '../keyed/layout.ts';
import { type FlinkState, flinkStateOf } from '../origin.ts';
import type { Serializer } from '../serializers/serializer.ts';
import { timerSnapshot } from '../serializers/snapshot.ts';
import { hasOutcome } from './compatibility.ts';
import { declarationOf, type StatePair } from './pairs.ts';
import { type FlinkMigrator, planValues } from './targets.ts';

export interface StateMigration extends StatePlan {
  readonly target: StateInfo;
  /** To be checked once a migrator has seen every row. */
  readonly newNulls?: NewNulls;
}

export interface KeyChange {
  readonly context: KeyedContext;
  readonly keys: Migration;
}

export function planStateMigration(
  operator: OperatorInfo,
  pair: StatePair,
  migrate: FlinkMigrator | undefined,
  keyChange: KeyChange | undefined,
  now: number,
): StateMigration {
  const { saved, wanted, kinds, ttl } = pair;
  const table = tableOf(operator, saved);
  const refused = (mismatch: string): StateMigration => ({
    saved: table,
    target: saved,
    verdict: 'restores',
    notes: [],
    mismatches: [mismatch],
  });
  if (kinds && !kinds.areAlike) return refused(kinds.text);

  const isRewritten = wanted !== undefined && needsRewriting(pair, migrate);
  const target = retargeted(saved, isRewritten ? wanted : saved, keyChange?.context);
  const obstacle = isRewritten ? obstacleOf(pair, target, migrate) : undefined;
  if (obstacle) return refused(obstacle);

  const [before, after] = [declarationOf(saved), declarationOf(target)];
  const parts = serializersOf(target);
  const changes = (part: 'value' | 'mapKey') => isRewritten && !before![part]!.bytes.equals(after![part]!.bytes);
  const witnesses = [table, ...(wanted ? [tableOf(operator, wanted)] : [])];
  const newNulls = migrate && new NewNulls(tableOf(operator, target), witnesses);
  const value =
    migrate || changes('value') || (isRewritten && saved.kind === 'map' && ttl)
      ? planValues(
          { type: saved.valueType, snapshot: before!.value },
          { type: target.valueType, snapshot: after!.value },
          parts.value!,
          migrate,
          newNulls && ((value) => newNulls.noteWritten({ value })),
        )
      : undefined;
  const mapKey =
    parts.mapKey && before?.mapKey && changes('mapKey')
      ? planValues(
          { type: saved.mapKeyType!, snapshot: before.mapKey },
          { type: target.mapKeyType!, snapshot: after!.mapKey! },
          parts.mapKey,
        )
      : undefined;
  const key = flinkStateOf(saved).form === 'keyed' ? keyChange?.keys : undefined;
  const texts = [...(kinds ? [kinds] : []), ...pair.value, ...pair.mapKey].map(({ text }) =>
    isRewritten ? text.replace(/: Flink would drop.*/, '') : text,
  );
  const hasNewFields = isRewritten && !migrate && texts.some((text) => text.endsWith(' is new'));
  return {
    saved: table,
    target,
    newNulls,
    verdict: migrate || key ? 'migrates' : isRewritten ? 'evolves' : 'restores',
    notes: [
      ...texts,
      ...(hasNewFields ? ['new fields start as null, or as zero if they may be primitive'] : []),
      ...(ttl
        ? [ttl === 'on' ? 'the TTL is new, and counts from now' : 'the TTL is gone, and expired entries count again']
        : []),
      ...(texts.length > 0 && !isRewritten ? ['it is copied as it is, for Flink to read'] : []),
      ...pair.notes,
    ],
    mismatches: [
      ...(value?.problems ?? []),
      ...(mapKey?.problems ?? []).map((problem) => `in the map key, ${problem}`),
    ],
    adapt: adapter(table, { key, map_key: mapKey, value }, ttl === 'on' ? now : undefined, ttl === 'off'),
  };
}

function needsRewriting({ saved, wanted, kinds, ttl, value, mapKey }: StatePair, migrate?: FlinkMigrator): boolean {
  const { header, value: snapshot } = declarationOf(saved)!;
  const isLegacy = [header.value, header.namespace, header.key].some((part) => part?.isLegacy);
  if (kinds || ttl || isLegacy || hasOutcome(value, 'refuses') || hasOutcome(mapKey, 'refuses', 'evolves')) return true;
  if (migrate) return value.length > 0;
  if (saved.opaque || wanted!.opaque || hasOutcome([...value, ...mapKey], 'unknown')) return false;
  // Flink gives new Avro fields their defaults, which a rewrite would not.
  if (snapshot.kind === 'Avro') return value.some(({ text }) => text.includes(' is gone'));
  return hasOutcome([...value, ...mapKey], 'evolves', 'unsure');
}

/** Bytes that cannot be decoded are valid only under the serializer that wrote them. */
function obstacleOf({ saved, value, mapKey, ttl }: StatePair, target: StateInfo, migrate?: FlinkMigrator) {
  const [before, after] = [serializersOf(saved), serializersOf(target)];
  const opaque = (part: 'value' | 'mapKey') => before[part]?.opaque ?? after[part]?.opaque;
  const isLump = (parts: typeof before) =>
    parts.value!.takesRest && (saved.kind === 'list' || declarationOf(saved)!.kind === 'broadcast');
  if ((isLump(before) || isLump(after)) && (ttl || mapKey.length > 0 || !isLump(before) || !isLump(after)))
    return `its elements cannot be told apart, because of ${opaque('value') ?? 'a decoder'}`;
  const [stuck] = [
    ...(opaque('mapKey') ? mapKey.map(({ text }) => `${text}, and ${opaque('mapKey')} cannot be decoded`) : []),
    ...(opaque('value') && !migrate
      ? value.map(({ text }) => `${text}, and ${opaque('value')} cannot be decoded`)
      : []),
  ];
  // A decoder knows the saved bytes, but not what a changed serializer makes of them.
  return stuck ?? [...mapKey, ...(migrate ? [] : value)].find(({ outcome }) => outcome === 'unknown')?.text;
}

function serializersOf(state: StateInfo): { value?: Serializer; mapKey?: Serializer } {
  const foreign = flinkStateOf(state);
  if (foreign.form === 'keyed') return foreign.layouts[0]!.parts;
  return foreign.form === 'elements' ? { value: foreign.layout.value, mapKey: foreign.layout.key } : {};
}

/** The saved state with the serializers of `model`, and those of new keys. */
function retargeted(saved: StateInfo, model: StateInfo, context: KeyedContext | undefined): StateInfo {
  const [own, other] = [flinkStateOf(saved), flinkStateOf(model)];
  const { name } = saved;
  if (own.form !== 'keyed' || other.form !== 'keyed') {
    const copiesDiffer = own.form === 'elements' ? own.copiesDiffer : undefined;
    return model === saved
      ? saved
      : { ...model, name, foreign: { ...other, readAs: name, copiesDiffer } as FlinkState };
  }
  if (model === saved && !context) return saved;
  const layouts = other.layouts.map(
    ({ header, timers }) =>
      new EntryLayout(timers ? withTimerKey(header, context!) : header, context ?? own.layouts[0]!.context),
  );
  return { name, ...layouts[0]!.describe(), foreign: { ...own, layouts } as FlinkState };
}

function withTimerKey(header: StateHeader, { key }: KeyedContext): StateHeader {
  const changed = { ...header, value: timerSnapshot(key, header.value.nested[1]!) };
  return { ...changed, body: stateBody(changed) };
}
