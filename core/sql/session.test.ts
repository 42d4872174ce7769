import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../../cli/drey.fixture.ts';
import { defineJob, generatorSource, runJob, valueState, z } from '../../index.ts';
import { openSavepoint } from '../../toolkit.ts';
import { queryOnce, rowsOf, visitKeys } from '../savepoint/jobs.fixture.ts';
import { failureOf, scratch } from '../scratch.fixture.ts';
import { SqlSession } from './session.ts';

const V1 = join(ROOT, 'test-data/savepoint-v1');

async function open(path = V1, options = {}) {
  const savepoint = await openSavepoint(path, options);
  onTestFinished(() => savepoint.close());
  return savepoint;
}

test('_operators and _states list what the savepoint holds', async () => {
  const savepoint = await open();
  expect(await savepoint.query('SELECT uid, role, key_type, watermark FROM _operators')).toEqual([
    { uid: 'events', role: 'source', key_type: null, watermark: new Date(1999) },
    { uid: 'users', role: 'process', key_type: 'string', watermark: new Date(1999) },
  ]);
  expect(await savepoint.query("FROM _states WHERE name = 'times'")).toMatchObject([
    { uid: 'users', kind: 'list', value_type: 'int', ttl_ms: 3_600_000n, ttl_clock: 'event', rows: 3n },
  ]);
});

test('every uid has a schema of its own, and a shared table name needs it', async () => {
  const uids = ['memory', 'main', 'temp', 'system', 'information_schema', 'two words', 'a.b'];
  const job = defineJob('test', (job) => {
    const keyed = job.source('in', generatorSource({ count: 1, generate: () => 'a' })).keyBy((key) => key);
    for (const uid of uids) {
      keyed.process(uid, { state: { s: valueState(z.string()) }, processElement: (_, ctx) => ctx.state.s.update(uid) });
    }
  });
  const path = scratch()('sp');
  await runJob(job, { savepoint: path });
  const savepoint = await open(path);
  const { hint } = await failureOf(() => savepoint.query('FROM s'));
  const tables = hint
    .slice(0, -1)
    .split(', ')
    .filter((table) => table.endsWith('.s'));
  const rows = await savepoint.query(tables.map((table) => `SELECT value FROM ${table}`).join(' UNION ALL '));
  expect(rows.map((row) => row.value)).toEqual(uids);
  expect(tables).toContain('memory.s');
});

test('rows cross the ends of chunks and vectors unchanged', async () => {
  const path = scratch()('sp');
  const valueAt = (n) => (n % 7 === 0 ? null : { text: 'é'.repeat(n % 11) + n, list: [n, null].slice(n % 3) });
  const schema = z.object({ text: z.string(), list: z.array(z.int32().nullable()) }).nullable();
  const keys = Array.from({ length: 70_000 }, (_, n) => n);
  const visit = ({ state }, n) => state.s.update(valueAt(n));
  await visitKeys({ state: { s: valueState(schema) }, keys, keySchema: z.int32(), visit }, { savepoint: path });
  const expected = JSON.stringify(keys.map(valueAt));
  const valuesOf = (rows) => JSON.stringify(rows.sort((a, b) => a.key - b.key).map((row) => row.value));
  expect(valuesOf(await rowsOf(path, 's')) === expected).toBe(true);
  expect(valuesOf(await queryOnce(path, 'FROM s')) === expected).toBe(true);
  expect(valuesOf(await queryOnce(path, 'FROM s ORDER BY hash(key)')) === expected).toBe(true);
  const counts = [];
  for await (const table of (await open(path)).batches('s')) counts.push(table.numRows);
  expect(counts).toEqual([65_536, 4464]);
});

test.each([
  ['sum(value) FROM times', 3000n],
  ['12.50::DECIMAL(4, 2)', '12.50'],
  ["DATE '2020-01-02'", '2020-01-02'],
  ["TIMESTAMP '2020-01-02 00:00:00.000001'", '2020-01-02 00:00:00.000001'],
  ["TIMESTAMPTZ '1969-12-31 23:00:00.001-01'", new Date(1)],
  ["'infinity'::TIMESTAMP", 'infinity'],
  ['[1, NULL]::INT[2]', [1, null]],
  ["(1, 'a')", { _1: 1, _2: 'a' }],
  ["to_json(['NaN'::DOUBLE])", '[NaN]'],
  ["{'__proto__': 1}", JSON.parse('{"__proto__": 1}')],
  ['to_json([9007199254740993, 1])', [9_007_199_254_740_993n, 1]],
  ['to_json([0.1234567890123456::DOUBLE])', [0.1234567890123456]],
  [
    '\'{"__proto__": {"a": 1}, "b": 0, "b": "1234567890123456"}\'::JSON',
    JSON.parse('{"__proto__": {"a": 1}, "b": "1234567890123456"}'),
  ],
  ['NULL', null],
])('SELECT %s is exact', async (expression, value) => {
  expect(await queryOnce(V1, `SELECT (SELECT ${expression}) AS value`)).toEqual([{ value }]);
});

test('parameters are bound by position or name, and the last of several statements gives the rows', async () => {
  const savepoint = await open();
  const values = { text: "'; --", big: 2n ** 62n, date: new Date(5), bytes: new Uint8Array([1]), none: null };
  const columns = Object.keys(values).map((name) => `$${name} AS "${name}"`);
  expect(await savepoint.query(`SELECT ${columns}`, values)).toEqual([values]);
  const sql = 'CREATE TABLE t AS FROM visits; SELECT value FROM t WHERE key = ?;';
  expect(await savepoint.query(sql, ['bob'])).toEqual([{ value: 1 }]);
});

test.each([
  ['The query is empty', ' ; -- nothing\n/* at * all */'],
  ['syntax error', 'SELEC 1'],
  ['nothing', 'SELECT value.nothing FROM latest'],
  ['late', "SELECT CASE WHEN n = 2e6 THEN error('late') END FROM range(3000000) t(n)"],
  ['locked', 'SET enable_external_access = true'],
])('a query fails with "%s", and the next one runs', async (problem, sql) => {
  const savepoint = await open();
  const error = await failureOf(() => savepoint.query(sql));
  expect(error).toMatchObject({ code: 'SQL_FAILED', message: expect.stringContaining(problem) });
  expect(await savepoint.query('SELECT 1 AS n')).toEqual([{ n: 1 }]);
});

test('files are out of reach until they are allowed', async () => {
  const at = scratch({ 'in.csv': 'n\n1\n' });
  const statements = [`FROM read_csv('${at('in.csv')}')`, `COPY visits TO '${at('out.csv')}'`];
  for (const sql of statements) expect((await failureOf(() => queryOnce(V1, sql))).hint).toContain('--allow-files');
  const allowed = await open(V1, { allowFiles: true });
  expect(await Promise.all(statements.map((sql) => allowed.query(sql)))).toEqual([[{ n: 1n }], [{ Count: 2n }]]);
});

test('a query that is cancelled says so, and the next one runs', async () => {
  const [savepoint, controller] = [await open(), new AbortController()];
  const options = { signal: controller.signal, onProgress: () => controller.abort() };
  const error = await failureOf(async () => {
    const { batches } = await savepoint.stream('SELECT sum(n * value) FROM visits, range(1e13::BIGINT) t(n)', options);
    await batches[Symbol.asyncIterator]().next();
  });
  expect(error).toMatchObject({ code: 'STOPPED' });
  expect(await savepoint.query('SELECT 1 AS n')).toEqual([{ n: 1 }]);
});

test('rows() names the states it knows, and checks a schema against what was saved', async () => {
  expect((await failureOf(() => rowsOf(V1, 'nothing'))).hint).toContain('"users.visits"');
  expect(await failureOf(() => rowsOf(V1, 'visits', { value: z.string() }))).toMatchObject({ code: 'INVALID_SCHEMA' });
  expect((await rowsOf(V1, 'visits', { value: z.bigint() })).map((row) => row.value).sort()).toEqual([1n, 2n]);
});

test('a query can be cancelled at any moment, and the session goes on', async () => {
  const session = await SqlSession.open([], {});
  onTestFinished(() => session.close());
  for (let turns = 0; turns < 60; turns++) {
    const controller = new AbortController();
    const sql = turns % 2 ? 'FROM range(1e13::BIGINT)' : 'SELECT sum(range % 7) FROM range(1e13::BIGINT)';
    const outcome = session.execute(sql, { signal: controller.signal }).catch(({ code }) => code);
    for (let turn = 0; turn < turns; turn++) await setImmediate();
    controller.abort();
    expect(await outcome).toBe('STOPPED');
    await session.execute('SELECT 1');
  }
});
