import { setTimeout } from 'node:timers/promises';
import { z } from 'zod';
import { DreyError, show } from '../../core/errors.ts';
import { compileAssert } from '../../core/schema/check.ts';
import { typeOf } from '../../core/schema/from-zod.ts';
import type { Source, SourceBatch } from '../api/connectors.ts';
import { checkFunction } from '../runtime/failure.ts';

export interface GeneratorOptions<T> {
  /** How far each split counts. Infinity never ends. */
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

/** Records made by a function, for tests, demos and benchmarks. */
export function generatorSource<T>(options: GeneratorOptions<T>): Source<T, Position> {
  const { count, splits = 1, schema, ratePerSecond = Infinity } = options;
  checkFunction(options.generate, 'generate');
  const assertFits = schema && compileAssert(typeOf(schema), 'a generated record');
  const perMillisecond = ratePerSecond / splits / 1000;

  return {
    position: Position,
    splits() {
      demand(
        'count',
        count,
        count === Infinity || (Number.isSafeInteger(count) && count >= 0),
        'a whole number or Infinity',
      );
      demand(
        'splits',
        splits,
        Number.isInteger(splits) && splits >= 1 && splits <= 32_768,
        'a whole number from 1 to 32768',
      );
      demand(
        'ratePerSecond',
        ratePerSecond,
        typeof ratePerSecond === 'number' && ratePerSecond > 0,
        'a number above 0',
      );
      return Array.from({ length: splits }, (_, split) => String(split));
    },
    open(name, position, { signal }) {
      let next = position?.next ?? 0;
      let dueAt = performance.now();
      const read = (): SourceBatch<T, Position> | Promise<SourceBatch<T, Position> | undefined> | undefined => {
        if (next >= count) return undefined;
        const now = performance.now();
        if (now < dueAt) return setTimeout(dueAt - now, undefined, { signal }).then(read);
        dueAt = Math.max(dueAt, now - 100); // time lost to a pause is not made up in a burst
        const length = Math.min(
          count - next,
          BATCH_LENGTH,
          perMillisecond === Infinity ? Infinity : 1 + Math.floor((now - dueAt) * perMillisecond),
        );
        dueAt += length / perMillisecond;
        next += length;
        return {
          records: new Generated(options.generate, assertFits, next - length, length, Number(name)),
          position: { next },
        };
      };
      return { read };
    },
  };
}

function demand(option: string, value: unknown, isValid: boolean, expected: string): void {
  if (!isValid)
    throw new DreyError('INVALID_OPTION', `the generator's ${option} is ${show(value)}.`, {
      hint: `Pass ${expected}.`,
    });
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
