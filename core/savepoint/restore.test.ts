import { expect, test } from 'vitest';
import {
  decimal,
  defineJob,
  generatorSource,
  listState,
  mapState,
  migrator,
  runJob,
  valueState,
  z,
} from '../../index.ts';
import { failureOf, scratch } from '../scratch.fixture.ts';
import { rowsOf, visitKeys } from './jobs.fixture.ts';

async function saved(job, options) {
  const savepoint = scratch()('sp');
  await visitKeys(job, { savepoint, ...options });
  return savepoint;
}

const holding = (value, descriptor) => ({ state: { s: descriptor }, visit: ({ state }) => state.s.update(value) });
const reading = (descriptor) => ({ state: { s: descriptor }, visit: ({ state }) => state.s.value() });
const variants = (...tags) =>
  z.discriminatedUnion(
    'tag',
    tags.map((tag) => z.object({ tag: z.literal(tag) })),
  );
const counter = holding(1, valueState(z.int32()));

async function refusalOf(job, options) {
  const { code, message, hint } = await failureOf(() => visitKeys(job, options));
  expect(code).toBe('RESTORE_REFUSED');
  return `${message}\n${hint}`;
}

test.each([
  [
    'swapped fields and a new nullable one',
    [z.object({ a: z.int(), b: z.int() }), { a: 1, b: 2 }],
    [z.object({ b: z.int(), a: z.int(), c: z.string().nullable() }), { a: 1, b: 2, c: null }],
  ],
  [
    'new optional and defaulted fields',
    [z.object({ a: z.int().optional() }), {}],
    [z.object({ a: z.int().default(7), b: z.int().optional(), c: z.string().default('x') }), { a: 7, c: 'x' }],
  ],
  ['a new member', [z.enum(['a']), 'a'], [z.enum(['b', 'a']), 'a']],
  ['a new variant', [variants('a', 'b'), { tag: 'b' }], [variants('c', 'b', 'a'), { tag: 'b' }]],
  ['wider integers', [z.array(z.int32()), [-1]], [z.array(z.bigint()), [-1n]]],
  ['a wider decimal', [decimal(4, 1), '-1.5'], [decimal(6, 3), '-1.500']],
  ['anything to free-form', [z.set(z.date()), new Set([new Date(5)])], [z.unknown(), new Set([new Date(5)])]],
])('no migrator is needed for %s', async (_, [before, value], [after, expected]) => {
  const from = await saved(holding(value, valueState(before)));
  expect(await visitKeys(reading(valueState(after)), { from })).toStrictEqual([expected]);
});

test.each([
  ['field "b" would be lost', z.object({ a: z.int(), b: z.int() }), { a: 1, b: 2 }, z.object({ a: z.int() })],
  ['field "a" is new', z.object({}), {}, z.object({ a: z.int() })],
  ['saved as int, but is declared as int32', z.int(), 1, z.int32()],
  ['saved as int | null, but is declared as int', z.int().nullable(), 1, z.int()],
  ['would lose variant "b"', variants('a', 'b'), { tag: 'a' }, variants('a', 'c')],
  ['"op.s", key \'a\': the saved value: the value is 0, which the schema refuses', z.int(), 0, z.int().min(1)],
])('a restore is refused: %s', async (problem, before, value, after) => {
  const from = await saved(holding(value, valueState(before)));
  expect(await refusalOf(reading(valueState(after)), { from })).toContain(problem);
});

test("a retyped field of a map's value is named with both types, and a migrator restores it", async () => {
  const [V1, V2] = [z.object({ n: z.int32() }), z.object({ n: z.string() })];
  const from = await saved({ state: { s: mapState(z.int32(), V1) }, visit: ({ state }) => state.s.put(1, { n: 5 }) });
  const job = (options) => ({ state: { s: mapState(z.bigint(), V2, options) }, visit: ({ state }) => state.s.get(1n) });
  expect(await refusalOf(job(), { from })).toContain('"op.s": field "n" was saved as int32, but is declared as string');
  const migrateFrom = { 1: migrator(V1, ({ n }) => ({ n: `${n}` })) };
  expect(await visitKeys(job({ version: 2, migrateFrom }), { from })).toEqual([{ n: '5' }]);
});

test('migrators run in order from the saved version, and never backwards', async () => {
  const migrateFrom = { 1: migrator(z.int32(), (n) => `#${n}`), 2: migrator(z.string(), (text) => [text]) };
  const latest = reading(valueState(z.array(z.string()), { version: 3, migrateFrom }));
  expect(await visitKeys(latest, { from: await saved(counter) })).toEqual([['#1']]);
  const from = await saved(holding('two', valueState(z.string(), { version: 2 })));
  expect(await visitKeys(latest, { from })).toEqual([['two']]);
  expect(await refusalOf(reading(valueState(z.string())), { from })).toContain("newer than the job's 1");
});

test.each([
  ["a migrator's result: the value is 1, not a string", (n) => n],
  ['BigInt', (n) => n + 1n],
])('a migrator that fails names the key: %s', async (problem, migrate) => {
  const job = reading(valueState(z.string(), { version: 2, migrateFrom: { 1: migrator(z.int32(), migrate) } }));
  const message = await refusalOf(job, { from: await saved(counter) });
  expect(message).toContain('"op.s", key \'a\'');
  expect(message).toContain(problem);
});

test('a value stamped 100 with TTL 50 and migrated at 140 still expires at 150', async () => {
  const old = await saved(holding(1, valueState(z.int32(), { ttl: 50 })), { now: 100 });
  const job = reading(valueState(z.string(), { ttl: 50, version: 2, migrateFrom: { 1: migrator(z.int32(), String) } }));
  const from = await saved(job, { from: old, now: 140 });
  expect(await visitKeys(job, { from, now: 149 })).toEqual(['1']);
  expect(await visitKeys(job, { from, now: 150 })).toEqual([undefined]);
});

test('switching TTL on stamps entries at the restore, and switching it off keeps them for good', async () => {
  const states = (ttl) => ({
    one: valueState(z.int32(), { ttl }),
    list: listState(z.int32(), { ttl }),
    map: mapState(z.string(), z.int32(), { ttl }),
  });
  const write = ({ state }) => [state.one.update(1), state.list.add(2), state.map.put('k', 3)];
  const visit = ({ state }) => [state.one.value(), state.list.get()[0], state.map.get('k')];
  const from = await saved({ state: states(50) }, { from: await saved({ state: states(), visit: write }), now: 1000 });
  expect(await visitKeys({ state: states(50), visit }, { from, now: 1049 })).toEqual([[1, 2, 3]]);
  expect(await visitKeys({ state: states(50), visit }, { from, now: 1050 })).toEqual([
    [undefined, undefined, undefined],
  ]);
  expect(await visitKeys({ state: states(), visit }, { from, now: 1e12 })).toEqual([[1, 2, 3]]);
});

test('a renamed uid is refused, naming both, unless its state is dropped', async () => {
  const from = await saved({ ...counter, uid: 'count' });
  const job = { ...reading(valueState(z.int32())), uid: 'total' };
  expect(await refusalOf(job, { from })).toMatch(/"count".*"total".*--drop count/s);
  expect(await refusalOf(job, { from, drop: ['cuont'] })).toContain('There is no "cuont" to drop');
  expect(await visitKeys(job, { from, drop: ['count'] })).toEqual([undefined]);
});

test('every mismatch is listed, nothing runs, and dropping those states keeps the rest', async () => {
  const state = { a: valueState(z.int32()), b: valueState(z.int32()), s: valueState(z.int32()) };
  const from = await saved({ state, visit: (ctx) => Object.values(ctx.state).map((each) => each.update(1)) });
  const seen = [];
  const job = { state: { a: listState(z.int32()), s: state.s }, visit: (ctx) => seen.push(ctx.state.s.value()) };
  expect(await refusalOf(job, { from })).toMatch(/"op.a": it was saved as value state.*"op.b" has rows/s);
  expect(seen).toEqual([]);
  await visitKeys(job, { from, drop: ['op.a', 'op.b'] });
  expect(seen).toEqual([1]);
});

test('a drained savepoint is restored only when that is asked for', async () => {
  const from = await saved(counter, { drain: true });
  const job = reading(valueState(z.int32()));
  expect(await refusalOf(job, { from })).toContain('--allow-drained');
  expect(await visitKeys(job, { from, allowDrained: true })).toEqual([1]);
});

test("a key's fields may be reordered, which keeps its group, but not retyped", async () => {
  const keys = [{ region: 'eu', id: 42 }];
  const from = await saved({ ...counter, keys, keySchema: z.object({ region: z.string(), id: z.int32() }) });
  const job = (id) => ({ ...reading(valueState(z.int32())), keys, keySchema: z.object({ id, region: z.string() }) });
  expect(await rowsOf(await saved(job(z.int32()), { from }), 's')).toEqual([{ key: keys[0], key_group: 68, value: 1 }]);
  expect(await refusalOf(job(z.int()), { from })).toContain('was keyed by { region: string, id: int32 }');
});

test('stateless operators come and go with no flags', async () => {
  const at = scratch();
  const job = (count, prepare) =>
    defineJob('test', (job) => {
      prepare(job.source('in', generatorSource({ count, generate: () => 'a' })))
        .keyBy((key) => key)
        .process('op', {
          state: { s: valueState(z.int32()) },
          processElement: (_, { state }) => state.s.update((state.s.value() ?? 0) + 1),
        });
    });
  await runJob(
    job(2, (stream) => stream.map(String)),
    { savepoint: at('a') },
  );
  await runJob(
    job(5, (stream) => stream.filter(Boolean)),
    { from: at('a'), savepoint: at('b') },
  );
  expect(await rowsOf(at('b'), 's')).toMatchObject([{ value: 5 }]);
});
