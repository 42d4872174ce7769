import fc from 'fast-check';
import { expect, test } from 'vitest';
import { unordered } from '../../engine/testing/random.fixture.ts';
import {
  countWindow,
  DROP,
  defineJob,
  listState,
  mapState,
  migrator,
  session,
  sliding,
  valueState,
  z,
} from '../../index.ts';
import { testJob } from '../../testing.ts';
import { check, diff, edit, migrate, verify } from '../../toolkit.ts';
import { rowsOf, visitKeys } from '../savepoint/jobs.fixture.ts';
import { runs } from '../schema/random.fixture.ts';
import { failureOf } from '../scratch.fixture.ts';
import {
  afterHistory,
  declaring,
  everyKind,
  FAR,
  folders,
  histories,
  linesIn,
  opened,
  saved,
  tablesIn,
  unread,
  upTo,
} from './tools.fixture.ts';

const CHAIN = {
  1: migrator(z.int32(), (n) => (n % 3 === 0 ? DROP : { n })),
  2: migrator(z.object({ n: z.int() }), ({ n }) => (n % 5 === 0 ? DROP : `#${n}`)),
};
/** Each with what it makes of a value. */
const CHANGES = [
  [{}, (n) => [n]],
  [{ schema: z.bigint(), mapKey: z.int() }, (n) => [BigInt(n)]],
  [{ schema: z.unknown(), mapKey: z.number() }, (n) => [n]],
  [{ schema: z.string(), version: 3, migrateFrom: CHAIN }, (n) => (n % 3 && n % 5 ? [`#${n}`] : [])],
];

test('migrating gives what a job would save after a restore, with the stamps and timers as they were', async () => {
  const next = folders();
  const ttls = fc.constantFrom(undefined, 40, { after: 40, clock: 'event' });
  const property = fc.asyncProperty(
    histories,
    ttls,
    fc.boolean(),
    fc.constantFrom(...CHANGES),
    async (history, ttl, keepsTtl, [change, model]) => {
      const [from, out] = [await afterHistory(history, { ttl }), next()];
      const job = everyKind({ ...change, ttl: keepsTtl ? ttl : undefined });
      const real = await migrate(from, out, { job });
      expect(await linesIn(out)).toEqual(await linesIn(await (await testJob(job, { from })).snapshot()));
      const [before, after] = [await tablesIn(from), await tablesIn(out)];
      const stamped = (rows, convert) =>
        rows
          .flatMap((row) => convert(row.value).map((value) => `${row.key} ${value} ${keepsTtl && +row.last_access}`))
          .sort();
      for (const name of ['one', 'list', 'map', 'sum', 'rules'])
        expect(stamped(after[name], (value) => [value])).toEqual(stamped(before[name], model));
      expect(new Set(after._timers)).toEqual(new Set(before._timers));
      expect(await migrate(from, undefined, { job, dryRun: true })).toEqual({ ...real, path: undefined });
      expect((await check(out, { job })).states.filter(({ verdict, rows }) => rows && verdict !== 'restores')).toEqual(
        [],
      );
    },
  );
  await fc.assert(property, runs(25));
});

const windowed = (assigner, finish) =>
  defineJob('test', (job) => {
    const times = job.source('in', unread(), { watermarks: { timestamp: (n) => n, maxDelay: 1000 } });
    finish(times.keyBy((n) => `key ${n % 2}`).window(assigner)).sink('out', { write() {} });
  });
const summing = (accumulator, zero, options) => (windows) =>
  windows.aggregate('op', {
    accumulator,
    create: () => zero,
    add: (sum, n) => sum + n,
    merge: (a, b) => a + b,
    ...options,
  });
const listing = (schema, options) => (windows) =>
  windows.process('op', { schema, process: (records, _, out) => out.collect(records), ...options });
const TO_TEXT = { version: 2, migrateFrom: { 1: migrator(z.int32(), (n) => (n % 3 ? `${n};` : DROP)) } };

test.each(
  Object.entries({ sliding: sliding(20, 10), session: session(6), count: countWindow(7) }).flatMap(
    ([name, assigner]) => [
      [
        `${name} windows of accumulators`,
        windowed(assigner, summing(z.int32(), 0)),
        windowed(assigner, summing(z.string(), '', TO_TEXT)),
      ],
      [
        `${name} windows of records`,
        windowed(assigner, listing(z.int32())),
        windowed(assigner, listing(z.string(), TO_TEXT)),
      ],
    ],
  ),
)('%s migrate as in a restore, and come through an edit unchanged', async (_, old, job) => {
  const [first, next] = [await testJob(old), folders()];
  first.push('in', 31, 1, 2, 3, 4, 5, 12, 14, 15, 33, 40, 41, 60, 7, 9, 11, 20, 22, 50);
  const [from, out, edited] = [await first.snapshot(), next(), next()];
  await migrate(from, out, { job });
  const [online, offline] = [await testJob(job, { from }), await testJob(job, { from: await opened(out) })];
  expect(await linesIn(out)).toEqual(await linesIn(await online.snapshot()));
  for (const harness of [online, offline]) await harness.drain();
  expect(offline.output('out').sort()).toEqual(online.output('out').sort());

  const names = Object.keys(await tablesIn(from));
  await edit(from, edited, { sql: names.map((name) => `UPDATE op."${name}" SET key = key`), maxParallelism: 7 });
  expect((await diff(from, edited)).states).toEqual([]);
  const emitted = first.output('out').length;
  const moved = await testJob(old, { from: await opened(edited) });
  for (const harness of [first, moved]) await harness.drain();
  expect(unordered(moved.output('out'))).toEqual(unordered(first.output('out').slice(emitted)));
});

test('dropping from a list that spans chunks closes its gaps', async () => {
  const [length, out] = [140_000, folders()()];
  const from = await saved({ state: { s: listState(z.int32()) }, visit: (ctx) => ctx.state.s.addAll(upTo(length)) });
  const migrateFrom = { 1: migrator(z.int32(), (n) => (n < 10 ? DROP : n)) };
  await migrate(from, out, { job: declaring({ state: { s: listState(z.int32(), { version: 2, migrateFrom }) } }) });
  const rows = await rowsOf(out, 's');
  expect(rows.length).toBe(length - 10);
  expect(rows.findIndex(({ position, value }, index) => position !== index || value !== index + 10)).toBe(-1);
});

test('values that a migrator makes much larger are cut into chunks that can be read', async () => {
  const out = folders()();
  const from = await saved({ state: { s: listState(z.int32()) }, visit: (ctx) => ctx.state.s.addAll(upTo(300)) });
  const migrateFrom = { 1: migrator(z.int32(), () => 'x'.repeat(100_000)) };
  const { tables } = await migrate(from, out, {
    job: declaring({ state: { s: listState(z.string(), { version: 2, migrateFrom }) } }),
  });
  expect(tables.find(({ table }) => table === 'op.s')).toMatchObject({ rows: 300, chunks: 4 });
  expect(await verify(out)).toMatchObject({ ok: true });
});

const state = { one: valueState(z.int32()), list: listState(z.int32()), map: mapState(z.int32(), z.int32()) };
const fill = ({ state, timers }, n) => [
  state.one.update(n),
  state.list.addAll([n, -1]),
  state.map.put(n, n),
  timers.registerProcessingTimeTimer(FAR + n),
];
const look = ({ state }, n) => [state.one.value(), state.list.get(), state.map.get(n)];
const rekeying = (keySchema, convert) =>
  declaring({ state, keySchema, keyOptions: convert && { migrateFrom: migrator(z.int32(), convert) } });

test.each([
  ['widened', z.bigint(), undefined, (n) => BigInt(n)],
  ['converted', z.object({ id: z.string() }), (n) => ({ id: `#${n}` }), (n) => ({ id: `#${n}` })],
])('keys that are %s find their state and timers, but only after a migration', async (_, keySchema, convert, model) => {
  const [keys, out, job] = [upTo(300).map((n) => n - 150), folders()(), rekeying(keySchema, convert)];
  const from = await saved({ state, keys, keySchema: z.int32(), visit: fill });
  expect((await check(from, { job })).problems).toMatchObject([{ remedy: 'To convert the keys, run "drey migrate".' }]);
  await migrate(from, out, { job });
  expect(await verify(out)).toMatchObject({ ok: true });
  expect(await visitKeys({ state, keySchema, keys: keys.map(model), visit: look }, { from: out })).toEqual(
    upTo(300).map((n) => [n, [n, -1], n]),
  );
  const timers = (await rowsOf(out, '_timers')).sort((a, b) => a.timestamp - b.timestamp);
  expect(timers.map(({ key }) => key)).toEqual(keys.map(model));
});

test('a key that cannot be widened asks for a migrator, which may drop it', async () => {
  const [from, out] = [await saved({ state, keys: [1, 2], keySchema: z.int32(), visit: fill }), folders()()];
  expect((await failureOf(() => migrate(from, out, { job: rekeying(z.string()) }))).hint).toContain('migrateFrom');
  await migrate(from, out, { job: rekeying(z.string(), (n) => (n === 1 ? DROP : 'two')) });
  expect(Object.values(await tablesIn(out)).flatMap((rows) => rows.map(({ key }) => key))).toEqual(
    Array(5).fill('two'),
  );
});

test.each([
  ['values', (ctx, n) => ctx.state.one.update(n)],
  ['lists', (ctx, n) => ctx.state.list.add(n)],
  ['maps with different entries', (ctx, n) => ctx.state.map.put(n, n)],
  ['different states', (ctx, n) => (n ? ctx.state.one.update(n) : ctx.state.list.add(n))],
])('two keys that would become one are refused: %s', async (_, visit) => {
  const from = await saved({ state, keys: [10, 11, 25], keySchema: z.int32(), visit });
  const { message } = await failureOf(() =>
    migrate(from, folders()(), { job: rekeying(z.string(), (n) => `${n}`[0]) }),
  );
  expect(message).toMatch(/"op".* (10 and 11|11 and 10) .*'1'/);
});

test('a dry run goes on past the rows that fail, and names each', async () => {
  const from = await saved({
    state: { s: valueState(z.int32()) },
    keys: ['a', 'b', 'c'],
    visit: (ctx, n) => ctx.state.s.update(n),
  });
  const migrateFrom = { 1: migrator(z.int32(), (n) => [() => 'fine', () => n, () => n.no.such][n]()) };
  const job = declaring({ state: { s: valueState(z.string(), { version: 2, migrateFrom }) } });
  const { failed, failures, samples } = await migrate(from, undefined, { job, dryRun: true });
  expect([failed, failures.map(({ key }) => key).sort()]).toEqual([2, ['b', 'c']]);
  expect(samples).toEqual([{ table: 'op.s', before: { key: 'a', value: 0 }, after: { key: 'a', value: 'fine' } }]);
});
