import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import { test } from 'vitest';
import { typeOf } from '../schema/from-zod.ts';
import { runs, valueShapes } from '../schema/random.fixture.ts';
import { columnCodec } from './codec.ts';
import { selectRows } from './select.ts';

test('rows chosen from a column of any type, in any order, are the values chosen from the array', () => {
  const samples = valueShapes.chain((shape) =>
    fc.tuple(fc.constant(shape), fc.array(shape.values, { minLength: 1, maxLength: 20 }), fc.array(fc.nat())),
  );
  const property = fc.property(samples, ([{ schema }, values, picks]) => {
    const codec = columnCodec(typeOf(schema));
    const rows = picks.map((pick) => pick % values.length);
    const batch = { length: values.length, columns: { value: codec.encode(values) } };
    const selected = selectRows(batch, [{ name: 'value', type: codec.columnType }], Int32Array.from(rows));
    deepStrictEqual(
      [selected.length, codec.decode(selected.columns.value)],
      [rows.length, rows.map((row) => values[row])],
    );
  });
  fc.assert(property, runs(300));
});
