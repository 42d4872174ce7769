import type { z } from 'zod';
import { DreyError, show } from '../errors.ts';
import { keyCodec } from '../keys/key-codec.ts';
import type { StateInfo } from '../savepoint/model.ts';
import { typeOf } from '../schema/from-zod.ts';
import type { Type } from '../schema/types.ts';
import type { Duration } from '../time.ts';
import type { ListState, MapState, ValueState } from './handles.ts';
import { type TtlOptions, toTtl } from './ttl.ts';

/** Turns a value of one version into a value of the next. */
export interface Migrator {
  readonly type: Type;
  readonly migrate: (value: unknown) => unknown;
}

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

/** `schema` is the old version's, and `migrate` gives the value of the version after it. */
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
  return { kind, valueType, version, migrators: migrateFrom, ttl: ttl === undefined ? undefined : toTtl(ttl) };
}
