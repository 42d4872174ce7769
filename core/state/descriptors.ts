import type { z } from 'zod';
import { DreyError, show } from '../errors.ts';
import { keyCodec } from '../keys/key-codec.ts';
import type { StateInfo } from '../savepoint/model.ts';
import { typeOf } from '../schema/from-zod.ts';
import type { Type } from '../schema/types.ts';
import type { Duration } from '../time.ts';
import { type Aggregation, aggregating, type Fold, type ReduceFunction, reducing } from './fold.ts';
import type { AggregatingState, BroadcastState, ListState, MapState, ReducingState, ValueState } from './handles.ts';
import type { Migrator } from './migrator.ts';
import { type TtlOptions, toTtl } from './ttl.ts';

export interface VersionOptions {
  /** Raise it when a schema changes in a way that needs a migrator. The default is 1. */
  readonly version?: number;
  /** For each older version, how its values become the next version's. */
  readonly migrateFrom?: Readonly<Record<number, Migrator>>;
}

export interface StateOptions extends VersionOptions {
  readonly ttl?: Duration | TtlOptions;
}

declare const handle: unique symbol;

/** Declares a state. A function that lists it is given a `Handle` by the same name. */
export interface StateDescriptor<Handle = unknown> extends Omit<StateInfo, 'name'> {
  readonly migrators: Readonly<Record<number, Migrator>>;
  readonly fold?: Fold;
  readonly [handle]?: Handle;
}

export type StateDescriptors = Readonly<Record<string, StateDescriptor>>;

export type Handles<States> = {
  readonly [Name in keyof States]: States[Name] extends StateDescriptor<infer Handle> ? Handle : never;
};

/** One value for each key. */
export function valueState<T>(schema: z.ZodType<T>, options?: StateOptions): StateDescriptor<ValueState<T>> {
  return describeState('value', typeOf(schema), options);
}

/** A list for each key. Under a TTL each element expires on its own. */
export function listState<T>(schema: z.ZodType<T>, options?: StateOptions): StateDescriptor<ListState<T>> {
  return describeState('list', typeOf(schema), options);
}

/** A map for each key. Under a TTL each entry expires on its own. */
export function mapState<K, V>(
  key: z.ZodType<K>,
  value: z.ZodType<V>,
  options?: StateOptions,
): StateDescriptor<MapState<K, V>> {
  return { ...describeState('map', typeOf(value), options), mapKeyType: keyTypeOf(key) };
}

/** One value for each key, into which `reduce` folds each that is added. */
export function reducingState<T>(
  schema: z.ZodType<T>,
  reduce: ReduceFunction<NoInfer<T>>,
  options?: StateOptions,
): StateDescriptor<ReducingState<T>> {
  return { ...describeState('reducing', typeOf(schema), options), fold: reducing(reduce) };
}

/** One accumulator for each key. Without `result`, reading gives the accumulator. */
export function aggregatingState<In, Accumulator, Out = Accumulator>(
  aggregation: Aggregation<In, Accumulator> & { result?(accumulator: NoInfer<Accumulator>): Out },
  options?: StateOptions,
): StateDescriptor<AggregatingState<In, Out>> {
  const type = typeOf(aggregation?.accumulator);
  return { ...describeState('aggregating', type, options), fold: aggregating(aggregation, type) };
}

/** A list for each subtask, which needs no key. When the parallelism changes, the elements are dealt out again. */
export function operatorListState<T>(schema: z.ZodType<T>, options?: VersionOptions): StateDescriptor<ListState<T>> {
  return describeState('operator-list', typeOf(schema), options);
}

/** A list for each subtask. At a restore, every subtask gets the elements of all. */
export function unionListState<T>(schema: z.ZodType<T>, options?: VersionOptions): StateDescriptor<ListState<T>> {
  return describeState('operator-union', typeOf(schema), options);
}

/** One map that all subtasks hold alike. Only the broadcast side of a function writes it. */
export function broadcastState<K, V>(
  key: z.ZodType<K>,
  value: z.ZodType<V>,
  options?: StateOptions,
): StateDescriptor<BroadcastState<K, V>> {
  const descriptor = describeState<BroadcastState<K, V>>('broadcast', typeOf(value), options);
  if (descriptor.ttl?.refreshOnRead) {
    throw new DreyError('INVALID_JOB', 'Broadcast state cannot have refreshOnRead: its copies would come to differ.', {
      hint: 'Send an entry again to keep it alive.',
    });
  }
  return { ...descriptor, mapKeyType: keyTypeOf(key) };
}

/** `schema` is the old version's, and `migrate` gives the value of the version after it, or `DROP`. */
export function migrator<T>(schema: z.ZodType<T>, migrate: (value: T) => unknown): Migrator {
  return { type: typeOf(schema), migrate: migrate as Migrator['migrate'] };
}

/** As `typeOf`, refusing what cannot be a key. */
export function keyTypeOf(schema: z.ZodType): Type {
  const type = typeOf(schema);
  keyCodec(type);
  return type;
}

export function describeState<Handle>(
  kind: StateInfo['kind'],
  valueType: Type,
  options: StateOptions = {},
): StateDescriptor<Handle> {
  const { version = 1, migrateFrom = {}, ttl, ...unknown } = options;
  for (const name in unknown) {
    throw new DreyError('INVALID_JOB', `A state has no option "${name}".`, {
      hint: 'Its options are ttl, version and migrateFrom.',
    });
  }
  if (!Number.isInteger(version) || version < 1 || version >= 2 ** 31) {
    throw new DreyError('INVALID_JOB', `A state's version is ${show(version)}.`, { hint: 'Count versions from 1.' });
  }
  if (ttl !== undefined && kind.startsWith('operator-')) {
    throw new DreyError('INVALID_JOB', 'Operator list and union state cannot have a TTL.', {
      hint: 'Remove old elements with update(), or use keyed state.',
    });
  }
  return { kind, valueType, version, migrators: migrateFrom, ttl: ttl === undefined ? undefined : toTtl(ttl) };
}
