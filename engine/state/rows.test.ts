import { deepStrictEqual } from 'node:assert';
import { z } from 'drey';
import fc from 'fast-check';
import { test } from 'vitest';
import { typeOf } from '../../core/schema/from-zod.ts';
import { runs, valueShapes } from '../../core/schema/random.fixture.ts';
import { Rows } from './rows.ts';

const ROWS = 4;
const row = fc.nat(ROWS - 1);
const upTo12 = (element) => fc.array(element, { maxLength: 12, size: 'max' });

/** Arrays on both sides of the length that a row holds, and arrays of equal length, which are written in place. */
const ARRAYS = {
  schema: z.object({
    whole: z.array(z.int32()),
    real: z.array(z.number()).optional(),
    pairs: z.array(z.object({ text: z.string(), numbers: z.array(z.int()) })),
  }),
  values: fc.record(
    {
      whole: upTo12(fc.integer()),
      real: upTo12(fc.double({ noNaN: true, noDefaultInfinity: true })),
      pairs: fc.array(
        fc.record({ text: fc.string(), numbers: fc.array(fc.nat(), { maxLength: 1 }) }, { noNullPrototype: true }),
        { maxLength: 2 },
      ),
    },
    { requiredKeys: ['whole', 'pairs'], noNullPrototype: true },
  ),
};

test.each([
  ['any type', valueShapes],
  ['arrays', fc.constant(ARRAYS)],
])('a write changes neither another row nor a value that was read or written before: %s', (_, shapes) => {
  const scripts = shapes.chain(({ schema, values }) =>
    fc.tuple(
      fc.constant(schema),
      fc.array(fc.tuple(row, values, fc.option(row, { freq: 2 })), { size: 'medium', maxLength: 30 }),
    ),
  );
  const property = fc.property(scripts, ([schema, steps]) => {
    const rows = new Rows(typeOf(schema), {});
    rows.grow(ROWS);
    const [model, handed] = [new Map(), []];
    for (const [to, value, movedTo] of steps) {
      if (movedTo !== null && model.has(to)) {
        rows.move(to, movedTo, 1);
        model.set(movedTo, model.get(to));
      }
      rows.write(to, value);
      model.set(to, value);
      handed.push([rows.read(to), value]);
      for (const [each, expected] of model) deepStrictEqual(rows.read(each), expected);
    }
    for (const [read, expected] of handed) deepStrictEqual(read, expected);
  });
  fc.assert(property, runs(150));
});
