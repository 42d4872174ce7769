import fc from 'fast-check';
import { expect, test } from 'vitest';
import { valueState, z } from '../../index.ts';
import { diff, edit, openSavepoint } from '../../toolkit.ts';
import { runs } from '../schema/random.fixture.ts';
import { afterHistory, between, folders, histories, saved, tablesIn } from './tools.fixture.ts';

/** How two lists of pairs of a name and its contents differ. */
function counts(...sides) {
  const [a, b] = sides.map((pairs) => new Map(pairs));
  const only = (x, y) => [...x.keys()].filter((name) => !y.has(name)).length;
  return {
    added: only(b, a),
    removed: only(a, b),
    changed: [...a].filter(([name, text]) => b.has(name) && b.get(name) !== text).length,
  };
}

const entries = (rows) =>
  rows.map(({ value, last_access, expires_at, key_group, ...name }) => [
    JSON.stringify(name),
    `${value} ${+last_access}`,
  ]);
const ownerOf = (row) => row.key ?? row.map_key;
const byKey = (rows) =>
  rows.map((row) => [ownerOf(row), String(entries(rows.filter((other) => ownerOf(other) === ownerOf(row))).sort())]);

test('keys and rows are counted as a model counts them, whatever the max parallelism', async () => {
  const next = folders();
  const property = fc.asyncProperty(
    histories,
    between(0, 50),
    fc.constantFrom(undefined, 30),
    async (history, cut, ttl) => {
      const before = await afterHistory(history.slice(0, cut), { ttl });
      const { path: after } = await edit(await afterHistory(history, { ttl }), next(), { maxParallelism: 1 + cut });
      const [a, b, { states }] = [await tablesIn(before), await tablesIn(after), await diff(before, after)];
      for (const name in a) {
        const { rows, keys } = states.find(({ table }) => table === `op.${name}`) ?? {
          rows: counts([], []),
          keys: counts([], []),
        };
        expect({ rows, keys }).toEqual({
          rows: counts(entries(a[name]), entries(b[name])),
          keys: counts(byKey(a[name]), byKey(b[name])),
        });
      }
    },
  );
  await fc.assert(property, runs(15));
});

const holding = (schema, values) =>
  saved({
    state: { s: valueState(schema) },
    keys: Object.keys(values),
    visit: (ctx) => ctx.state.s.update(values[ctx.key]),
  });
const changesIn = async (a, b) => (await diff(a, b)).states.find(({ table }) => table === 'op.s');

test('changed fields are named, and one that was only widened has not changed', async () => {
  const a = await holding(z.object({ n: z.int32(), t: z.string() }), { a: { n: 1, t: 'x' }, b: { n: 2, t: 'x' } });
  const b = await holding(z.object({ t: z.string(), n: z.bigint() }), { a: { n: 1n, t: 'x' }, b: { n: 2n, t: 'y' } });
  const { schema, fields, samples } = await changesIn(a, b);
  expect({ schema, fields, samples }).toEqual({
    schema: [{ what: 'value.n', before: 'int32', after: 'int64' }],
    fields: { 'value.t': 1 },
    samples: [{ change: 'changed', row: { key: 'b' }, before: { 'value.t': 'x' }, after: { 'value.t': 'y' } }],
  });
});

test('a field with a dot in its name is not taken for a nested one', async () => {
  const path = await holding(z.object({ 'a.b': z.int(), a: z.object({ b: z.int() }) }), {
    k: { 'a.b': 1, a: { b: 2 } },
  });
  expect(await diff(path, path)).toMatchObject({ same: true });
});

test('64-bit keys that a number cannot tell apart are paired with none of the numbers', async () => {
  const keyed = (keySchema, keys) =>
    saved({ state: { s: valueState(z.int32()) }, keySchema, keys, visit: (ctx) => ctx.state.s.update(1) });
  const [a, b] = [await keyed(z.int(), [1]), await keyed(z.bigint(), [1n, 2n ** 60n, 2n ** 60n + 1n])];
  expect((await changesIn(a, b)).keys).toEqual({ added: 2, removed: 0, changed: 0 });
  expect((await changesIn(b, a)).keys).toEqual({ added: 0, removed: 2, changed: 0 });
});

test('two savepoints are joined in one query', async () => {
  const [a, b] = [await holding(z.int32(), { a: 1, b: 2 }), await holding(z.int32(), { b: 5, c: 1 })];
  const after = await openSavepoint(b, { attach: { old: await openSavepoint(a) } });
  const rows = await after.query('SELECT key, n.value - o.value AS growth FROM op.s n JOIN old.op.s o USING (key)');
  await after.close();
  expect(rows).toEqual([{ key: 'b', growth: 3 }]);
});
