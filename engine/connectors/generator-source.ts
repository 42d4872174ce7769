import { setTimeout } from 'node:timers/promises';
import { z } from 'zod';
import { compileAssert } from '../../core/schema/check.ts';
import { typeOf } from '../../core/schema/from-zod.ts';
import type { Source, SourceBatch } from '../api/connectors.ts';
import { checkFunction } from '../runtime/failure.ts';
import { demand } from './options.ts';

export interface GeneratorOptions<T> {
  /** How far each split counts. Infinity never ends, and a broadcast of it is waited for only until its first call. */
  readonly count: number;
  /** The record for `i`, or undefined for none. It is called again for the same `i` after a restore. */
  generate(i: number, split: number): T | undefined;
  /** Each counts `i` from 0. The default is 1. */
  readonly splits?: number;
  /** Every record is checked against it. */
  readonly schema?: z.ZodType<T>;
  /** For all splits together. */
  readonly ratePerSecond?: number;
}

const Position = z.object({ next: z.int() });
type Position = z.infer<typeof Position>;

const BATCH_LENGTH = 1024;
const MAX_SPLITS = 32_768;
/** Time lost to a longer pause is not made up in a burst. */
const MAX_CATCH_UP_MS = 100;

/** Records made by a function, for tests, demos and benchmarks. */
export function generatorSource<T>(options: GeneratorOptions<T>): Source<T, Position> {
  const { count, splits = 1, schema, ratePerSecond = Infinity } = options;
  checkFunction(options.generate, 'generate');
  const assertFits = schema && compileAssert(typeOf(schema), 'a generated record');
  const perMillisecond = ratePerSecond / splits / 1000;

  return {
    position: Position,
    schema,
    splits() {
      checkNumbers(count, splits, ratePerSecond);
      return Array.from({ length: splits }, (_, split) => String(split));
    },
    open(name, position, { signal }) {
      let next = position?.next ?? 0;
      let dueAt = performance.now();
      const read = (
        limit: number,
      ): SourceBatch<T, Position> | Promise<SourceBatch<T, Position> | undefined> | undefined => {
        if (next >= count) return undefined;
        const now = performance.now();
        if (now < dueAt) return setTimeout(dueAt - now, undefined, { signal }).then(() => read(limit));
        dueAt = Math.max(dueAt, now - MAX_CATCH_UP_MS);
        const due = perMillisecond === Infinity ? Infinity : 1 + Math.floor((now - dueAt) * perMillisecond);
        const length = Math.min(count - next, BATCH_LENGTH, due, limit);
        const records = new Generated(options.generate, assertFits, next, length, Number(name));
        dueAt += length / perMillisecond;
        next += length;
        return { records, position: { next }, caughtUp: count === Infinity };
      };
      return { read };
    },
  };
}

function checkNumbers(count: number, splits: number, rate: number): void {
  const isCount = count === Infinity || (Number.isSafeInteger(count) && count >= 0);
  const areSplits = Number.isInteger(splits) && splits >= 1 && splits <= MAX_SPLITS;
  demand(isCount, "the generator's count", count, 'a whole number or Infinity');
  demand(areSplits, "the generator's splits", splits, `a whole number from 1 to ${MAX_SPLITS}`);
  demand(typeof rate === 'number' && rate > 0, "the generator's ratePerSecond", rate, 'a number above 0');
}

/** Makes each record just as it is emitted, so `generate` may reuse one object. */
class Generated<T> {
  constructor(
    private readonly generate: GeneratorOptions<T>['generate'],
    private readonly assertFits: ((value: unknown) => void) | undefined,
    private readonly first: number,
    readonly length: number,
    private readonly split: number,
  ) {}

  at(index: number): T | undefined {
    const record = this.generate(this.first + index, this.split);
    if (this.assertFits !== undefined && record !== undefined) this.assertFits(record);
    return record;
  }
}
