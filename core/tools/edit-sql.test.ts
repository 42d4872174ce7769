import { deepStrictEqual } from 'node:assert';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { listState, mapState, valueState, z } from '../../index.ts';
import { diff, edit } from '../../toolkit.ts';
import { rowsOf, visitKeys } from '../savepoint/jobs.fixture.ts';
import { keyShapes, runs, valueShapes } from '../schema/random.fixture.ts';
import { failureOf } from '../scratch.fixture.ts';
import { folders, saved } from './tools.fixture.ts';

const withValues = (shapes, valuesOf) => shapes.chain((shape) => fc.tuple(fc.constant(shape), valuesOf(shape.values)));

test('random values come through UPDATE and INSERT ... SELECT unchanged', async () => {
  const next = folders();
  const samples = withValues(valueShapes, (values) => fc.array(values, { minLength: 1, maxLength: 8 }));
  const property = fc.asyncProperty(samples, async ([{ name, schema }, values]) => {
    const [from, out, state] = [next(), next(), { a: listState(schema), b: listState(schema) }];
    await visitKeys({ state, visit: (ctx) => ctx.state.a.addAll(values) }, { savepoint: from });
    await edit(from, out, { sql: ['UPDATE a SET value = value', 'INSERT INTO b SELECT * FROM a'] });
    const [[a, b]] = await visitKeys({ state, visit: (ctx) => [ctx.state.a.get(), ctx.state.b.get()] }, { from: out });
    deepStrictEqual(a, values);
    // A new row has no earlier value to tell which of the two a NULL is.
    if (!name.includes('nullish')) deepStrictEqual(b, values);
    expect((await diff(from, out)).states.map(({ table }) => table)).toEqual(['op.b']);
  });
  await fc.assert(property, runs(12));
});

test('random keys and map keys come through UPDATE unchanged', async () => {
  const next = folders();
  const samples = withValues(keyShapes, (values) =>
    fc.uniqueArray(values, { comparator: isDeepStrictEqual, minLength: 1, maxLength: 4 }),
  );
  const property = fc.asyncProperty(samples, async ([{ schema }, keys]) => {
    const [from, out, job] = [next(), next(), { state: { map: mapState(schema, z.int32()) }, keySchema: schema, keys }];
    await visitKeys({ ...job, visit: (ctx, n) => ctx.state.map.put(keys[n], n) }, { savepoint: from });
    await edit(from, out, { sql: 'UPDATE map SET value = value + 1', maxParallelism: 5 });
    const found = await visitKeys({ ...job, visit: (ctx) => [...ctx.state.map.entries()] }, { from: out });
    deepStrictEqual(
      found,
      keys.map((key, n) => [[key, n + 1]]),
    );
  });
  await fc.assert(property, runs(6));
});

async function valuesAfter(sql, schema, values) {
  const out = folders()();
  await edit(await saved({ state: { s: listState(schema) }, visit: (ctx) => ctx.state.s.addAll(values) }), out, {
    sql,
  });
  return (await rowsOf(out, 's')).map(({ value }) => value);
}

const Nested = z.object({ in: z.object({ n: z.int32().optional() }).optional() });

test.each([
  [
    'UPDATE s SET value.a = value.b, value.B = value.a',
    z.object({ a: z.int(), b: z.int() }),
    [{ a: 1, b: 2 }],
    [{ a: 2, b: 1 }],
  ],
  ['UPDATE s SET value."in".n = value."in".n + 1', Nested, [{ in: { n: 1 } }, {}], [{ in: { n: 2 } }, {}]],
  ['UPDATE s SET value."in".n = 5', Nested, [{}], [{ in: { n: 5 } }]],
  [
    'UPDATE s SET value.x = 5',
    z.record(z.string(), z.int()),
    [{ x: 1, y: 2 }, { X: 1 }],
    [
      { x: 5, y: 2 },
      { X: 1, x: 5 },
    ],
  ],
  ['UPDATE s SET value.x = value.x + 1', z.record(z.string(), z.int()), [{ x: 1 }, {}], [{ x: 2 }, {}]],
  ['UPDATE s SET value.x.n = 5', z.record(z.string(), z.object({ n: z.int() })), [{ x: { n: 1 } }], [{ x: { n: 5 } }]],
  [
    'UPDATE s SET value.x = 5',
    z.unknown(),
    [{ x: 1, y: null }, { X: 1 }],
    [
      { x: 5, y: null },
      { X: 1, x: 5 },
    ],
  ],
  ['UPDATE s SET value.x = value.x', z.unknown(), [{ x: null }, { y: 1 }, 7], [{ x: null }, { y: 1 }, 7]],
  [
    'INSERT INTO s (key, value) SELECT key, value FROM s',
    z.unknown(),
    [null, undefined],
    [null, undefined, null, undefined],
  ],
  ['UPDATE s SET value.f1 = 4, value.f0 = 3', z.tuple([z.int(), z.int()]).optional(), [undefined], [[3, 4]]],
  [`UPDATE s SET value = '{"$bigint": "many"}'`, z.unknown(), [1], [{ $bigint: 'many' }]],
  ['UPDATE s SET value = value + 1 FROM range(3)', z.int32(), [1, 5], [2, 6]],
  ['UPDATE s SET value = [2] FROM range(3) WHERE position = 0', z.array(z.int32()), [[1], [5]], [[2], [5]]],
  ['DELETE FROM s USING range(3) WHERE value = 1', z.int32(), [1, 5], [5]],
  ['DELETE FROM s WHERE value < (SELECT max(value) FROM s); -- the rest', z.int32(), [1, 5, 2], [5]],
  ["UPDATE op.s AS t SET value = 'a, b.c = ;' || t.value", z.string(), ['!'], ['a, b.c = ;!']],
  [
    "INSERT INTO s (key, position, value) VALUES ('a', 1, 7), ('a', NULL, 8), ('a', NULL, 9)",
    z.int32(),
    [1, 2],
    [1, 7, 2, 8, 9],
  ],
])('%s', async (sql, schema, before, after) => {
  expect(await valuesAfter(sql, schema, before)).toStrictEqual(after);
});

test.each([
  ['UPDATE s SET value = NULL', z.int32(), 1, "key 'a': value is null"],
  ["UPDATE s SET value = 'c'", z.enum(['a', 'b']), 'a', "value is 'c'"],
  ['UPDATE s SET value = 9007199254740993', z.int(), 1, '9007199254740993'],
  ['UPDATE s SET value.x = 1', z.unknown(), 7, 'has no fields'],
  ['UPDATE s SET value.x = 1', z.unknown(), [7], 'has no fields'],
  ['UPDATE s SET key_group = 1', z.int32(), 1, 'cannot be set'],
  ['UPDATE s SET value = 1; DELETE FROM s', z.int32(), 1, 'not one UPDATE'],
  ['DELETE FROM t', z.int32(), 1, 'no state "t"'],
])('%s is refused', async (sql, schema, value, problem) => {
  expect((await failureOf(() => valuesAfter(sql, schema, [value]))).message).toContain(problem);
});

test('a row that a join finds several times counts once', async () => {
  const from = await saved({ state: { s: valueState(z.int32()) }, visit: (ctx) => ctx.state.s.update(1) });
  const sql = ['UPDATE s SET value = 2 FROM range(5000)', 'DELETE FROM s USING range(5000)'];
  expect((await edit(from, undefined, { sql, dryRun: true })).statements).toMatchObject([{ rows: 1 }, { rows: 1 }]);
});
