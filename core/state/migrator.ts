import type { Type } from '../schema/types.ts';

/** Turns a value of one version into a value of the next. */
export interface Migrator {
  readonly type: Type;
  readonly migrate: (value: unknown) => unknown;
}

/** What a migrator returns to leave an entry out. */
export const DROP: unique symbol = Symbol.for('drey.drop');
