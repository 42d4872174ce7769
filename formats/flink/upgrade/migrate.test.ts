import { expect, test } from 'vitest';
import { drey } from '../../../cli/drey.fixture.ts';
import { failureOf, scratch } from '../../../core/scratch.fixture.ts';
import { z } from '../../../index.ts';
import { check, DROP, flinkDecoder, migrate, verify } from '../../../toolkit.ts';
import {
  enumOf,
  flinkSavepoint,
  INT,
  kryo,
  LONG,
  list,
  map,
  own,
  pojo,
  rowsOf,
  STRING,
  simple,
  ttl,
} from './jobs.fixture.ts';

/** The rows of a state after it has been migrated, which Flink must then have nothing against. */
async function migrated(before, after, options = {}) {
  const [saved, against] = [await flinkSavepoint({ op: before }), await flinkSavepoint({ op: after })];
  const out = scratch()('out');
  const report = await migrate(saved, out, { against, ...options });
  if (!options.keepsProblems) expect((await check(out, { against })).problems).toEqual([]);
  expect((await verify(out)).problems).toEqual([]);
  return { report, out, rows: await rowsOf(out, 'op.s') };
}

const state = (type, ...values) => ({
  states: { s: { type, rows: values.map((value, at) => ({ key: `k${at}`, value })) } },
});
const valuesOf = ({ rows }) => rows.map(({ value }) => value);
const refusalOf = async (...given) => (await failureOf(() => migrated(...given))).message;

test('fields go by name, and new ones get what Java gives them', async () => {
  const added = {
    c: simple('Char'),
    d: simple('Double'),
    inner: pojo({ n: LONG }, 'shop.Inner'),
    ok: simple('Boolean'),
  };
  const after = state(pojo({ ...added, n: LONG, tier: enumOf('B', 'A') }));
  const before = state(pojo({ n: INT, tier: enumOf('A') }), { n: 7, tier: 'A' }, { n: null, tier: null });
  const fresh = { c: '\0', d: 0, inner: null, ok: false };
  expect(valuesOf(await migrated(before, after))).toEqual([
    { ...fresh, n: 7n, tier: 'A' },
    { ...fresh, n: null, tier: null },
  ]);
});

test('a value that the new type cannot hold fails by its key, and a dry run lists all', async () => {
  const [before, after] = [state(LONG, 1n, 40_000n, 2n ** 40n), state(simple('Short'))];
  expect(await refusalOf(before, after)).toMatch(/"op.s", key 'k[12]'/);
  const against = await flinkSavepoint({ op: after });
  const { failures } = await migrate(await flinkSavepoint({ op: before }), undefined, { against, dryRun: true });
  expect(failures.map(({ key }) => key).sort()).toEqual(['k1', 'k2']);
});

test('losing a field takes a migrator, which may rename, retype and drop, but not forget', async () => {
  const before = state(pojo({ n: INT, spent: LONG }), { n: 1, spent: 5n }, { n: 0, spent: 6n });
  const after = state(pojo({ extra: INT, n: LONG, total: LONG }));
  expect(await refusalOf(before, after)).toMatch(/field "spent" would be lost/);
  const by = (migrator) => ({ migrators: { 'op.s': migrator } });
  const result = await migrated(
    before,
    after,
    by(({ n, spent }) => (n === 0 ? DROP : { n, total: spent })),
  );
  expect(valuesOf(result)).toEqual([{ extra: 0, n: 1n, total: 5n }]);
  expect(
    await refusalOf(
      before,
      after,
      by(({ spent }) => ({ total: spent })),
    ),
  ).toMatch(/field "n" is missing/);
  expect(
    await refusalOf(
      before,
      after,
      by((old) => old),
    ),
  ).toMatch(/field "spent" is not in the schema/);
  expect(await refusalOf(before, after, { migrators: { 'op.t': String } })).toMatch(/no state "op.t"/);
});

test("a migrator's null in what may be a primitive field is refused, unless a row of either job has one there", async () => {
  const type = pojo({ inner: pojo({ n: INT }, 'shop.Inner'), note: STRING });
  const row = (n) => ({ inner: { n }, note: null });
  const options = { migrators: { 'op.s': () => row(null) } };
  expect(await failureOf(() => migrated(state(type, row(1)), state(type), options))).toMatchObject({
    code: 'BAD_VALUE',
    message: expect.stringContaining('"op.s" would have NULL in value.inner.n'),
  });
  expect(valuesOf(await migrated(state(type, row(1), row(null)), state(type), options))).toHaveLength(2);
  expect(valuesOf(await migrated(state(type, row(1)), state(type, row(null)), options))).toEqual([row(null)]);
});

test('the command loads migrators from a TypeScript file', async () => {
  const [saved, against] = [
    await flinkSavepoint({ op: state(INT, 1, 2) }),
    await flinkSavepoint({ op: state(STRING) }),
  ];
  const at = scratch({
    'm.ts': `import { DROP, type FlinkMigrators } from 'drey/toolkit';
      export default { 'op.s': (n: number) => (n > 1 ? DROP : 'one') } satisfies FlinkMigrators;`,
    'bad.ts': 'export default 5;',
  });
  const run = (file) => drey(['migrate', saved, at('out'), '--against', against, '--migrators', at(file)]);
  expect(run('bad.ts')).toMatchObject({ status: 1, stderr: expect.stringContaining('not an object of functions') });
  expect(run('m.ts')).toMatchObject({ status: 0 });
  expect(await rowsOf(at('out'), 'op.s')).toMatchObject([{ key: 'k0', value: 'one' }]);
});

test('a new TTL stamps now, and one that is gone leaves no stamps', async () => {
  const rows = [0, 1].map((position) => ({ key: 'a', position, value: position, last_access: new Date(5) }));
  const start = Date.now();
  const on = await migrated({ states: { s: { type: list(INT), rows } } }, state(list(ttl(LONG))));
  expect(valuesOf(on)).toEqual([0n, 1n]);
  expect(on.rows.every(({ last_access }) => last_access >= start && last_access <= Date.now())).toBe(true);
  const entries = [{ key: 'a', map_key: 3, value: 4, last_access: new Date(5) }];
  const off = await migrated({ states: { s: { type: map(INT, ttl(INT)), rows: entries } } }, state(map(LONG, INT)));
  expect(off.rows).toEqual([{ key: 'a', key_group: expect.any(Number), map_key: 3n, value: 4 }]);
  const kept = await migrated({ states: { s: { type: list(ttl(INT)), rows } } }, state(list(ttl(LONG))));
  expect(kept.rows.map(({ last_access }) => last_access)).toEqual([new Date(5), new Date(5)]);
});

test('keys that change move to their new groups, with their timers and unregistered states', async () => {
  const states = {
    s: { type: INT, rows: [{ key: 1, value: 1 }] },
    _timers: { rows: [{ key: 1, domain: 'event', timestamp: new Date(9) }] },
  };
  const after = { key: LONG, maxParallelism: 720, states: { other: { type: STRING } } };
  const { out, rows } = await migrated({ key: INT, states }, after, { migrators: { 'op._key': () => -5_000_000_000 } });
  const place = { key: -5_000_000_000n, key_group: 439 }; // as Flink computes it
  expect([rows, await rowsOf(out, 'op._timers')]).toMatchObject([[place], [{ ...place, timestamp: new Date(9) }]]);
  const twins = { migrators: { 'op._key': () => 'one' } };
  expect(await refusalOf(state(INT, 1, 2), state(INT), twins)).toMatch(/would both become 'one'/);
});

test("keys with the job's own hashCode keep their type and their max parallelism", async () => {
  const before = { key: pojo({ id: INT }), states: { s: { type: INT, rows: [{ key: { id: 1 }, value: 1 }] } } };
  const after = { ...state(LONG), key: before.key, maxParallelism: 256 };
  const { report, rows } = await migrated(before, after, { keepsProblems: true });
  expect(rows).toMatchObject([{ key: { id: 1 }, value: 1n }]);
  expect(report.findings[0].notes).toContainEqual(expect.stringContaining('max parallelism stays 128'));
  expect(await refusalOf(before, { ...state(INT), key: pojo({ id: LONG }) })).toMatch(/hashCode/);
});

test('what needs no change is copied, and bytes never pass to a serializer that did not write them', async () => {
  const bytes = Uint8Array.of(1, 2);
  const before = state(kryo('shop.Token'), bytes);
  const same = await migrated(before, state(kryo('shop.Token')));
  expect(same.report.tables).toMatchObject([{ rows: 1, copiedChunks: 1 }]);
  expect(valuesOf(await migrated(before, state(ttl(kryo('shop.Token')))))).toEqual([bytes]);
  expect(await refusalOf(before, state(kryo('shop.Pass')))).toMatch(/cannot be decoded/);
  expect(valuesOf(await migrated(before, state(INT), { migrators: { 'op.s': (old) => old[1] } }))).toEqual([2]);
});

test("a decoder does not move bytes under a job's serializer that has changed", async () => {
  const decoder = flinkDecoder(z.int32(), { read: (input) => input.i32(), write: (n, out) => out.i32(n) });
  const [before, options] = [state(own(1), Uint8Array.of(0, 0, 0, 7)), { decoders: { 'op.s': decoder } }];
  expect((await migrated(before, state(own(2)), options)).report.findings).toMatchObject([{ verdict: 'restores' }]);
  expect(await refusalOf(before, state(ttl(own(2))), options)).toMatch(/other settings/);
});

test('losing a state or an operator takes --drop', async () => {
  const saved = await flinkSavepoint({ gone: state(INT, 1), empty: state(INT), op: state(INT, 1) });
  const [against, out] = [await flinkSavepoint({ op: state(list(INT)) }), scratch()('out')];
  const { message } = await failureOf(() => migrate(saved, out, { against }));
  expect(message.split('\n').slice(1)).toEqual([expect.stringContaining('"gone"'), expect.stringContaining('"op.s"')]);
  expect(await migrate(saved, out, { against, drop: ['gone', 'op.s'] })).toMatchObject({ rows: 0 });
  expect((await check(out, { against })).ok).toBe(true);
});
