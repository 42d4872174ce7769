import { deepStrictEqual } from 'node:assert';
import { inspect, isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { test } from 'vitest';
import { listState, mapState, valueState, z } from '../../index.ts';
import { keyShapes, runs, valueShapes } from '../schema/random.fixture.ts';
import { scratch } from '../scratch.fixture.ts';
import { queryOnce, rowsOf, visitKeys } from './jobs.fixture.ts';

const distinct = ({ values }) => fc.uniqueArray(values, { comparator: isDeepStrictEqual, minLength: 1, maxLength: 4 });
const withValues = (shapes, valuesOf) => shapes.chain((shape) => fc.tuple(fc.constant(shape), valuesOf(shape)));
const sorted = (items) => items.map((item) => inspect(item, { depth: null, sorted: true })).sort();

test('random values pass through value, list and map state, a savepoint, rows(), SQL and a restore', async () => {
  const at = scratch();
  let count = 0;
  const samples = withValues(valueShapes, ({ values }) => fc.array(values, { minLength: 1, maxLength: 10 }));
  const property = fc.asyncProperty(samples, async ([{ schema, inSql }, values]) => {
    const path = at(String(count++));
    const state = { one: valueState(schema), list: listState(schema), map: mapState(z.int32(), schema) };
    const job = { state, keySchema: z.int32(), keys: values.map((_, index) => index) };
    const read = ({ state }, index) => [state.one.value(), state.list.get(), state.map.get(index)];
    const write = (ctx, index) => {
      ctx.state.one.update(values[index]);
      ctx.state.list.addAll(values);
      ctx.state.map.put(index, values[index]);
      return read(ctx, index);
    };
    const expected = values.map((value) => [value, values, value]);
    deepStrictEqual(await visitKeys({ ...job, visit: write }, { savepoint: path }), expected);
    deepStrictEqual(await visitKeys({ ...job, visit: read }, { from: path }), expected);

    const saved = async (table) => (await rowsOf(path, table, { value: schema })).sort((a, b) => a.key - b.key);
    const valuesIn = async (table) => (await saved(table)).map((row) => row.value);
    deepStrictEqual(
      await valuesIn('one'),
      values.filter((value) => value !== undefined),
    );
    deepStrictEqual(
      await valuesIn('list'),
      values.flatMap(() => values),
    );
    deepStrictEqual(await valuesIn('map'), values);
    deepStrictEqual(
      await queryOnce(path, 'SELECT value FROM op.map ORDER BY key'),
      values.map((value) => ({ value: inSql(value) })),
    );
  });
  await fc.assert(property, runs(60));
});

test('random keys and map keys find their state again, and show as they were given', async () => {
  const at = scratch();
  let count = 0;
  const samples = withValues(keyShapes, distinct);
  const property = fc.asyncProperty(samples, async ([{ schema, inSql }, keys]) => {
    const path = at(String(count++));
    const job = { state: { map: mapState(schema, z.int32()) }, keySchema: schema, keys };
    await visitKeys({ ...job, visit: (ctx, index) => ctx.state.map.put(keys[index], index) }, { savepoint: path });
    const read = ({ key, state }) => [key, [...state.map.entries()], state.map.get(key)];
    deepStrictEqual(
      await visitKeys({ ...job, visit: read }, { from: path }),
      keys.map((key, index) => [key, [[key, index]], index]),
    );
    deepStrictEqual(
      sorted((await rowsOf(path, 'map')).map((row) => [row.key, row.map_key])),
      sorted(keys.map((key) => [key, key])),
    );
    deepStrictEqual(
      await queryOnce(path, 'SELECT key, map_key FROM op.map ORDER BY value'),
      keys.map((key) => ({ key: inSql(key), map_key: inSql(key) })),
    );
  });
  await fc.assert(property, runs(30));
});
