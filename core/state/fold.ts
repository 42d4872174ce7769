// What reducing state, aggregating state and windows have in common: they fold values into an accumulator.
import type { z } from 'zod';
import { DreyError, show } from '../errors.ts';
import { compileAssert } from '../schema/check.ts';
import { compileCopy } from '../schema/copy.ts';
import type { Type } from '../schema/types.ts';

/** May change `a` and return it. */
export type ReduceFunction<T> = (a: T, b: T) => T;

export interface Aggregation<In, Accumulator> {
  readonly accumulator: z.ZodType<Accumulator>;
  create(): NoInfer<Accumulator>;
  /** May change the accumulator and return it, but must not keep it. */
  add(accumulator: NoInfer<Accumulator>, value: In): NoInfer<Accumulator>;
}

export interface Fold {
  /** The accumulator for a first value. */
  begin(value: unknown): unknown;
  add(accumulator: unknown, value: unknown): unknown;
  /** `a` holds the earlier values. */
  merge?(a: unknown, b: unknown): unknown;
  result?(accumulator: unknown, window?: unknown): unknown;
}

export function reducing<T>(reduce: ReduceFunction<T>): Fold {
  demandFunction(reduce, 'The reduce function');
  return { begin: (value) => value, add: reduce as Fold['add'], merge: reduce as Fold['add'] };
}

export function aggregating(aggregation: object, type: Type): Fold {
  const given = aggregation as Omit<Fold, 'begin'> & { create(): unknown };
  for (const name of ['create', 'add', 'merge', 'result'] as const) {
    const isNeeded = name === 'create' || name === 'add';
    if (isNeeded || given[name] !== undefined) demandFunction(given[name], `The aggregation's ${name}`);
  }
  const [assertFits, copy] = [compileAssert(type, 'the result of create()'), compileCopy(type)];
  return {
    begin(value) {
      const empty = given.create();
      assertFits(empty);
      return given.add(copy(empty), value); // create() may give one object again and again
    },
    add: given.add.bind(given),
    merge: given.merge?.bind(given),
    result: given.result?.bind(given),
  };
}

function demandFunction(value: unknown, name: string): void {
  if (typeof value === 'function' && !value.constructor.name.startsWith('Async')) return;
  throw new DreyError('INVALID_JOB', `${name} is ${show(value)}.`, { hint: 'Pass a function that is not async.' });
}
