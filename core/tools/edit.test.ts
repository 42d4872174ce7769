import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { defineJob, generatorSource, listState, mapState, runJob, valueState, z } from '../../index.ts';
import { testJob } from '../../testing.ts';
import { check, diff, edit, verify } from '../../toolkit.ts';
import { keyGroupOf, murmurFinish } from '../keys/key-groups.ts';
import { queryOnce, rowsOf, visitKeys } from '../savepoint/jobs.fixture.ts';
import { runs } from '../schema/random.fixture.ts';
import { failureOf } from '../scratch.fixture.ts';
import {
  afterHistory,
  between,
  declaring,
  everyKind,
  FAR,
  folders,
  histories,
  KEYS,
  linesOf,
  opened,
  saved,
  tablesIn,
  upTo,
} from './tools.fixture.ts';

const TABLES = ['one', 'list', 'map', 'sum', 'rules', '_timers'];
const text = (key) => `'${key.replaceAll("'", "''")}'`;
const changing = (test, change) => (rows) => rows.map((row) => (test(row) ? { ...row, ...change(row) } : row));

/** Each is a table, a statement, and what that does to the table's rows. A list's rows are in order. */
const statements = fc
  .record({
    kind: between(0, 7),
    table: between(0, 4),
    key: fc.constantFrom(...KEYS, 'new'),
    to: fc.constantFrom(...KEYS, 'new'),
    n: between(2, 5),
  })
  .map(({ kind, table, key, to, n }) => {
    const [any, keyed, single] = [
      TABLES[table],
      ['one', 'map', 'sum', '_timers'][table % 4],
      ['one', 'sum'][table % 2],
    ];
    const isKey = (row) => row.key === key;
    return [
      [any, `DELETE FROM op.${any} WHERE value % ${n} = 0`, (rows) => rows.filter(({ value }) => value % n)],
      [
        any,
        `UPDATE op.${any} SET value = value + ${n} WHERE value % ${n} = 1`,
        changing(
          ({ value }) => value % n === 1,
          ({ value }) => ({ value: value + n }),
        ),
      ],
      [
        keyed,
        `UPDATE op.${keyed} SET key = ${text(to)} WHERE key = ${text(key)}`,
        changing(isKey, () => ({ key: to })),
      ],
      [
        single,
        `INSERT INTO ${single} (key, value) VALUES (${text(key)}, ${n})`,
        (rows) => [...rows, { key, value: n }],
      ],
      [
        'list',
        `INSERT INTO list (key, value) VALUES (${text(key)}, ${n}), (${text(to)}, 0)`,
        (rows) => [...rows, { key, value: n }, { key: to, value: 0 }],
      ],
      [
        'list',
        `UPDATE list SET position = -position WHERE key = ${text(key)}`,
        (rows) => [...rows.filter((row) => !isKey(row)), ...rows.filter(isKey).reverse()],
      ],
      [
        'rules',
        `INSERT INTO op.rules (map_key, value) VALUES (${n + 3}, 1)`,
        (rows) => [...rows, { map_key: n + 3, value: 1 }],
      ],
      [
        '_timers',
        `UPDATE op._timers SET timestamp = timestamp + INTERVAL ${n} SECOND`,
        changing(Boolean, (row) => ({ timestamp: new Date(+row.timestamp + 1000 * n) })),
      ],
    ][kind];
  });

async function modelOf(savepoint) {
  const tables = await tablesIn(savepoint);
  return Object.fromEntries(
    TABLES.map((name) => [name, tables[name].map(({ key_group, subtask, position, ...row }) => row)]),
  );
}

const hasTwins = (rows) => new Set(rows.map(({ value, ...row }) => JSON.stringify(row))).size < rows.length;

test('random statements, erasures and a new max parallelism do what they do to plain arrays', async () => {
  const next = folders();
  const edits = fc.record({
    steps: fc.array(statements, { minLength: 1, maxLength: 3 }),
    eraseKeys: fc.subarray(['a', 'é', 2], { maxLength: 2 }),
    maxParallelism: fc.constantFrom(undefined, 1, 3, 1000),
  });
  const property = fc.asyncProperty(histories, edits, async (history, { steps, ...options }) => {
    const [from, out] = [await afterHistory(history), next()];
    const model = await modelOf(from);
    const editing = () => edit(from, out, { sql: steps.map(([, sql]) => sql), ...options });
    for (const [table, , change] of steps) {
      model[table] = change(model[table]);
      if (table !== 'list' && hasTwins(model[table]))
        return void expect((await failureOf(editing)).message).toContain('would have two rows');
    }
    for (const name of TABLES)
      model[name] = model[name].filter(
        (row) => !options.eraseKeys.some((key) => key === row.key || key === row.map_key),
      );
    await editing();
    expect(await verify(out)).toMatchObject({ ok: true });
    const job = await testJob(everyKind(), { from: await opened(out) });
    expect(linesOf(await modelOf(await job.snapshot()))).toEqual(linesOf(model));
    for (const key of [...KEYS, 'new']) {
      job.push('in', { key, time: 0 });
      const [one, list, map, sum] = TABLES.map((name) => model[name].filter((row) => row.key === key));
      const asMap = (rows) => new Map(rows.map((row) => [row.map_key, row.value]));
      expect(job.output('out').at(-1)).toEqual({
        one: one[0]?.value,
        list: list.map(({ value }) => value),
        map: asMap(map),
        sum: sum[0]?.value,
        rules: asMap(model.rules),
      });
    }
  });
  await fc.assert(property, runs(15));
});

test('erasing one of three keys leaves the others, their timers and the broadcast map', async () => {
  const from = await afterHistory(['a', 'b', 'c'].map((key) => ({ key, n: 5, tick: 1, lag: 3 })));
  const { path, receipt } = await edit(from, folders()(), { eraseKeys: ['b'] });
  expect(receipt.erased.map(({ table }) => table).sort()).toEqual([
    'op._timers',
    'op.list',
    'op.map',
    'op.one',
    'op.sum',
  ]);
  const job = await testJob(everyKind(), { from: await opened(path) });
  expect([
    job
      .timers('op')
      .map(({ key }) => key)
      .sort(),
    job.state('op.rules').length,
  ]).toEqual([['a', 'c'], 1]);
});

const counter = {
  state: { s: valueState(z.int32()) },
  visit({ state, timers }) {
    state.s.update((state.s.value() ?? 0) + 1);
    timers.registerProcessingTimeTimer(FAR);
    return state.s.value();
  },
};

test('both fields of a composite key can be queried, and each key finds its state after a rewrite', async () => {
  const keys = upTo(20).map((n) => ({ site: `site ${n % 3}`, sensor: n }));
  const job = { ...counter, keys, keySchema: z.object({ site: z.string(), sensor: z.int32() }) };
  const { path } = await edit(await saved(job), folders()(), {
    sql: "UPDATE s SET value = key.sensor WHERE key.site = 'site 0'",
  });
  expect(await visitKeys(job, { from: path })).toEqual(upTo(20).map((n) => (n % 3 ? 2 : n + 1)));
});

test('a check names a renamed uid and state, and counts go on once the savepoint has the new names', async () => {
  const [from, next] = [await saved({ ...counter, uid: 'count' }), folders()];
  const job = { ...counter, uid: 'total' };
  expect((await check(from, { job: declaring(job) })).problems).toMatchObject([
    { remedy: expect.stringContaining('--rename-uid count=total') },
  ]);
  const { path } = await edit(from, next(), { renameUids: { count: 'total' } });
  expect(await visitKeys(job, { from: path })).toEqual([2]);

  const renamed = { uid: 'total', state: { t: counter.state.s }, visit: ({ state }) => state.t.value() };
  expect((await check(path, { job: declaring(renamed) })).problems).toMatchObject([
    { remedy: expect.stringContaining('--rename-state total.s=t') },
  ]);
  const both = await edit(from, next(), { renameUids: { count: 'total' }, renameStates: { 'count.s': 't' } });
  expect(await visitKeys(renamed, { from: both.path })).toEqual([1]);
});

test('a job at a max parallelism of 256 refuses a savepoint at 128, and finds every key and timer once it is rewritten', async () => {
  const job = { ...counter, keys: upTo(500).map(String) };
  const [from, next, wider] = [await saved(job), folders(), declaring(job, { maxParallelism: 256 })];
  expect((await check(from, { job: wider })).problems).toMatchObject([{ message: expect.stringMatching(/128.*256/) }]);
  const [{ path }, savepoint] = [await edit(from, next(), { maxParallelism: 256 }), next()];
  expect(await check(path, { job: wider })).toMatchObject({ ok: true });
  // Each key sets its timer again, which would make a second if the first were not found.
  expect(await visitKeys(job, { from: path, savepoint, parallelism: 3 })).toEqual(Array(500).fill(2));
  expect(await queryOnce(savepoint, 'SELECT count(*) AS timers, max(key_group) > 127 AS wide FROM _timers')).toEqual([
    { timers: 500n, wide: true },
  ]);
});

test('a large table: a one-key edit copies the other chunks, and a rewrite of all rows loses none', async () => {
  // Thirty megabytes, which take several runs of buckets.
  const [keys, next, pad] = [upTo(3000), folders(), 'x'.repeat(100)];
  const job = { state: { s: listState(z.string()) }, keys, keySchema: z.int32() };
  const listOf = (key) => upTo(80).map((n) => `${key} ${n} ${pad}`);
  const from = await saved({ ...job, visit: (ctx) => ctx.state.s.addAll(listOf(ctx.key)) });
  const tableOf = ({ tables }) => tables.find(({ table }) => table === 'op.s');
  const { chunks } = (await opened(from)).inspect().operators.find(({ uid }) => uid === 'op').states[0];
  const options = { sql: 'DELETE FROM s WHERE key = 7 AND position > 0' };
  const input = await opened(from);
  const reads = input.contents.operators.flatMap(({ states }) =>
    states.flatMap((state) => state.chunks.map((chunk) => vi.spyOn(chunk, 'read'))),
  );
  const one = await edit(input, next(), options);
  expect(reads.filter(({ mock }) => mock.calls.length > 0)).toHaveLength(1);
  expect([chunks > 3, tableOf(one).copiedChunks]).toEqual([true, chunks - 1]);
  const all = await edit(one.path, next(), { maxParallelism: 1000, sql: 'DELETE FROM s WHERE position = 40' });
  const isRight = ({ key, state }) =>
    state.s.get().join() ===
    listOf(key)
      .filter((_, n) => (key === 7 ? n === 0 : n !== 40))
      .join();
  expect(await visitKeys({ ...job, visit: isRight }, { from: all.path })).not.toContain(false);
  expect((await diff(from, all.path)).states).toMatchObject([
    { keys: { changed: 3000 }, rows: { added: 0, removed: 2999 + 79, changed: 2999 * 39 } },
  ]);
});

test('a long list stays whole when its key has nearly the hash of one that is edited', async () => {
  const seen = new Map();
  const near = (key) => seen.get(murmurFinish(key) >>> 5);
  let key = 0;
  while (near(key) === undefined || keyGroupOf(key, 128) === keyGroupOf(near(key), 128))
    seen.set(murmurFinish(key) >>> 5, key++);
  // The list comes first, so that its last chunk has the other key too.
  const keys = [key, near(key)].sort((a, b) => keyGroupOf(a, 128) - keyGroupOf(b, 128));
  const visit = (ctx, n) => ctx.state.s.addAll(upTo(n ? 1 : 70_000));
  const from = await saved({ state: { s: listState(z.int32()) }, keys, keySchema: z.int32(), visit });
  const { path } = await edit(from, folders()(), { sql: `DELETE FROM s WHERE key = ${keys[1]}` });
  const rows = await rowsOf(path, 's');
  expect([rows.length, rows.findIndex(({ position, value }) => position !== value)]).toEqual([70_000, -1]);
});

test('a map that spans chunks refuses a second entry, wherever the first is', async () => {
  const visit = (ctx) => upTo(70_000).map((n) => ctx.state.s.put(n, n));
  const from = await saved({ state: { s: mapState(z.int32(), z.int32()) }, visit });
  const { message } = await failureOf(() =>
    edit(from, folders()(), { sql: 'UPDATE s SET map_key = 0 WHERE map_key = 69999' }),
  );
  expect(message).toContain("two rows with key 'a', map_key 0");
});

/** Counts the records of each split, and notes what it has read. */
function reader({ uid = 'in', splits = 1, count }, read = []) {
  return defineJob('test', (job) => {
    job
      .source(uid, generatorSource({ count, splits, generate: (n, split) => ({ n, split }) }))
      .keyBy(({ split }) => String(split))
      .process('op', {
        state: counter.state,
        processElement: ({ n, split }, { state }) =>
          void [read.push(`${split}:${n}`), state.s.update((state.s.value() ?? 0) + 1)],
      });
  });
}

async function readFrom(from, source, options) {
  const [read, notices] = [[], []];
  await runJob(reader(source, read), { from, fresh: true, onNotice: (notice) => notices.push(notice), ...options });
  return { read, notices: notices.join('\n') };
}

test('a position is set back from 500 to 120, and keyed state stays', async () => {
  const next = folders();
  const savepoint = next();
  await readFrom(undefined, { count: 500 }, { savepoint });
  const { path } = await edit(savepoint, next(), {
    sql: `UPDATE "in".positions SET value.position.next = 120 WHERE value.split = '0'`,
  });
  expect((await diff(savepoint, path)).states).toMatchObject([{ table: 'in.positions' }]);
  expect((await readFrom(path, { count: 122 })).read).toEqual(['0:120', '0:121']);
});

test('the position of a split that is gone is reported, and can be removed', async () => {
  const next = folders();
  const savepoint = next();
  await readFrom(undefined, { count: 3, splits: 2 }, { savepoint });
  expect(await readFrom(savepoint, { count: 4 })).toEqual({
    read: ['0:3'],
    notices: expect.stringContaining('no longer has "1"'),
  });
  const { path } = await edit(savepoint, next(), { sql: `DELETE FROM positions WHERE value.split = '1'` });
  expect(await readFrom(path, { count: 4 })).toEqual({ read: ['0:3'], notices: '' });
});

test('a source with a new uid starts anew, and the run says that the old positions were dropped', async () => {
  const savepoint = folders()();
  await readFrom(undefined, { count: 3 }, { savepoint });
  expect(await readFrom(savepoint, { uid: 'other', count: 1 }, { drop: ['in'] })).toEqual({
    read: ['0:0'],
    notices: 'Dropped "in.positions", which had 1 saved row.',
  });
});

test('a watermark that is set back is not pushed forward again by the source', async () => {
  const from = await afterHistory([{ key: 'a', n: 1, tick: 500, lag: 3 }]);
  const { path } = await edit(from, folders()(), { watermark: 100 });
  const job = await testJob(everyKind(), { from: await opened(path) });
  job.push('in', { key: 'a', n: 1, time: 0 });
  expect((await job.snapshot()).contents.operators.map(({ watermark }) => watermark).filter(Boolean)).toEqual([
    100, 100, 100,
  ]);
});

test("an INSERT takes its query's rows as they come, matched to the columns in each of SQL's ways", async () => {
  const from = await saved({
    state: { s: valueState(z.int32()) },
    keys: ['a'],
    visit: ({ state }) => state.s.update(1),
  });
  const next = folders();
  const inserting = (...rests) => edit(from, next(), { sql: rests.map((rest) => `INSERT INTO s ${rest}`) });
  const { path } = await inserting(
    `(value, "KEY") SELECT '2', 'b'`,
    `BY NAME (SELECT 3.0 AS Value, 'c' AS key) UNION ALL (SELECT 4, 'd')`,
    `AS t (key, value) WITH x(k) AS (VALUES ('e')) SELECT k, 5 FROM x -- five`,
    `SELECT * REPLACE ('f' AS key, 6 AS value) FROM s WHERE key = 'a';`,
  );
  const rows = (await tablesIn(path)).s.map(({ key, value }) => key + value);
  expect(rows.sort()).toEqual(['a1', 'b2', 'c3', 'd4', 'e5', 'f6']);
  await expect(inserting(`(key) SELECT 'b', 2`)).rejects.toMatchObject({ code: 'SQL_FAILED' });
  await expect(inserting(`BY NAME SELECT 'b' AS key, 2 AS valeu`)).rejects.toMatchObject({ code: 'SQL_FAILED' });
  // No memory could hold these rows, so the first is refused only if it is seen before the last is made.
  const endless = `(key, value) SELECT 'k' || i, nullif(i % 9, 0) FROM range(1_000_000_000_000) ids(i)`;
  await expect(inserting(endless)).rejects.toMatchObject({ code: 'BAD_VALUE' });
});
