import { existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { drey } from '../../cli/drey.fixture.ts';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';
import {
  compact,
  diff,
  edit,
  exportSavepoint,
  find,
  listSavepoints,
  openSavepoint,
  size,
  verify,
} from '../../toolkit.ts';
import { localStorage } from '../storage.ts';
import { allRows, openAsLarge, sample } from './flink.fixture.ts';
import { operatorIdOf } from './operator-id.ts';

const [SHOP, HEAP, VISITS] = ['shop-2.2', 'heap-1.18', 'visits-2.2'].map(sample);

async function query(path, sql, options) {
  const savepoint = await openSavepoint(path, options);
  return savepoint.query(sql).finally(() => savepoint.close());
}

const changedTables = async (before, after) => (await diff(before, after)).states.map(({ table }) => table).sort();

test.each([
  ['a', '897859f6655555855a890e51483ab5e6'],
  ['kafka-source-uid', 'a4122ae5704b2a344a4284a3b4b9ee29'],
  ['kafka-source-operator-uid', 'cb16aa5adb311e8ac72482def19accbe'],
  ['café-東京', '45c5bc9c4d5c61fe96f53572d3cbc6d4'],
])('the uid %s has the id that Flink gives it', (uid, id) => {
  expect(operatorIdOf(uid)).toBe(id);
});

test('an operator goes by its hash until a uid is given, and keeps that uid through a rewrite', async () => {
  const at = scratch();
  const hint = (await failureOf(() => query(HEAP, 'FROM sessions.logins'))).hint;
  expect(hint).toContain(operatorIdOf('sessions'));
  expect(hint).toContain('--uid');
  expect((await failureOf(() => openSavepoint(HEAP, { uids: ['Sessions'] }))).message).toContain(
    'no operator with the uid "Sessions"',
  );

  const logins = await query(HEAP, 'FROM sessions.logins ORDER BY key', { uids: ['sessions'] });
  await edit(HEAP, at('out'), { uids: ['sessions'], renameUids: { sessions: 'visits' } });
  expect(await query(at('out'), 'FROM visits.logins ORDER BY key')).toEqual(logins);
  rmSync(at('out/uids.txt'));
  expect(await query(at('out'), `FROM "${operatorIdOf('visits')}".logins ORDER BY key`)).toEqual(logins);
  const clash = await failureOf(() =>
    edit(HEAP, at('twice'), { uids: ['sessions'], renameUids: { sessions: 'customer-profile' } }),
  );
  expect(clash.message).toContain('has the uid "customer-profile" already');
});

test('statements change just their rows, in every kind of table', async () => {
  const at = scratch();
  const sql = [
    `UPDATE "last-item" SET value.quantity = 77, value.discount = NULL`,
    `INSERT INTO searches (key, value) VALUES ('newcomer', 'tea'), ('newcomer', NULL)`,
    `INSERT INTO "coupon-credit" (key, map_key, value) VALUES ('newcomer', 'none', NULL)`,
    `DELETE FROM "customer-profile"._timers WHERE domain = 'processing'`,
    `INSERT INTO "by-account"._timers (key, domain, timestamp) VALUES (5, 'processing', '1969-01-01')`,
    `UPDATE "browsing-sessions"."window-contents" SET value.f0 = 0`,
    `UPDATE "store-limits" SET value = 1`,
    `DELETE FROM "feed-offsets" WHERE position = 0`,
  ];
  await edit(await openAsLarge(SHOP), at('out'), { sql });
  expect(await changedTables(SHOP, at('out'))).toEqual([
    'browsing-sessions.window-contents',
    'by-account._timers',
    ...['_timers', 'coupon-credit', 'last-item', 'searches'].map((name) => `customer-profile.${name}`),
    'promotions.feed-offsets',
    'promotions.store-limits',
  ]);
  const [found] = await query(
    at('out'),
    `SELECT (SELECT list(DISTINCT value.quantity) FROM "last-item") AS quantities,
       (SELECT list(value ORDER BY position) FROM searches WHERE key = 'newcomer') AS searches,
       (SELECT list([map_key, value::TEXT]) FROM "coupon-credit" WHERE key = 'newcomer') AS coupons,
       (SELECT list(DISTINCT domain) FROM "customer-profile"._timers) AS domains,
       (SELECT timestamp_ms FROM "by-account"._timers WHERE key = 5) AS timer,
       (SELECT [count(*), sum(value)]::INT[] FROM "store-limits") AS limits`,
  );
  expect(found).toEqual({
    ...{ quantities: [77], searches: ['tea', null], coupons: [['none', null]], domains: ['event'] },
    ...{ timer: -31_536_000_000n, limits: [10, 10] },
  });
  expect(await verify(at('out'))).toMatchObject({ ok: true });
});

test.each([
  [{ sql: 'UPDATE floor SET value = 128' }, /"store-facts.floor", at -?\d+: Flink cannot store the value/],
  [
    { sql: `INSERT INTO "by-sku".note (key, value) VALUES ({brand: 'x', number: 1}, 'y')` },
    /Cannot add keys to "by-sku.note"/,
  ],
  [{ sql: `UPDATE "by-sku".note SET key.number = key.number + 1000` }, /Cannot add keys to "by-sku.note"/],
  [{ maxParallelism: 64 }, /Cannot regroup "by-sku.note"/],
  [{ sql: `UPDATE "browsing-sessions"."window-contents" SET window_end = '2100-01-01'` }, /"window_end" cannot be set/],
  [{ sql: 'INSERT INTO "shop-events"._coordinator FROM "shop-events"._coordinator' }, /A coordinator has one row/],
  [{ sql: 'UPDATE basket SET value.quantity = NULL' }, /would have NULL in value.quantity, which no saved row has/],
  [{ sql: `INSERT INTO "spend-stats" (key, value) VALUES ('x', {count: 1, max: 1, sum: NULL})` }, /NULL in value.sum/],
  [{ watermark: 0 }, /holds no watermarks/],
])('%j is refused, and nothing is written', async (edits, message) => {
  const at = scratch();
  expect((await failureOf(() => edit(SHOP, at('out'), edits))).message).toMatch(message);
  expect(readdirSync(at())).toEqual([]);
});

test('keys whose groups cannot be worked out keep them while their rows are changed, deleted and erased', async () => {
  const at = scratch();
  const sql = [`UPDATE "by-sku".note SET value = 'new'`, 'DELETE FROM "by-sku".receipts WHERE position = 0'];
  const [{ brand }] = await query(SHOP, 'SELECT min(key.brand) AS brand FROM "by-sku".note');
  await edit(SHOP, at('out'), { sql, eraseKeys: [`{"brand": "${brand}"}`] });
  const others = `WHERE key.brand IS DISTINCT FROM '${brand}'`;
  expect(await query(at('out'), 'FROM "by-sku".note ORDER BY key')).toEqual(
    await query(SHOP, `SELECT key, key_group, 'new' AS value FROM "by-sku".note ${others} ORDER BY key`),
  );
  expect(await query(at('out'), 'FROM "by-sku".receipts ORDER BY key, position')).toEqual(
    await query(
      SHOP,
      `SELECT * REPLACE (position - 1 AS position) FROM "by-sku".receipts ${others} AND position > 0 ORDER BY key, position`,
    ),
  );
});

test('compact removes what is older than a TTL that it is told, and nothing without one', async () => {
  const at = scratch();
  const age = (table, when) => `UPDATE sessions.${table} SET last_access = '2001-01-01' WHERE ${when}`;
  await edit(SHOP, at('aged'), {
    sql: [age('pages', 'position = 0'), age('cookies', 'key % 2 = 0'), age('viewing', 'true')],
  });
  await compact(at('aged'), at('same'));
  expect(await changedTables(at('aged'), at('same'))).toEqual([]);

  await compact(await openAsLarge(at('aged')), at('out'), { at: '2002-01-01', ttl: { pages: '30d', cookies: '30d' } });
  expect(await changedTables(at('aged'), at('out'))).toEqual(['sessions.cookies', 'sessions.pages']);
  expect(await query(at('out'), 'FROM pages ORDER BY ALL')).toEqual(
    await query(SHOP, 'SELECT * REPLACE (position - 1 AS position) FROM pages WHERE position > 0 ORDER BY ALL'),
  );
  expect(await query(at('out'), 'FROM cookies ORDER BY ALL')).toEqual(
    await query(SHOP, 'FROM cookies WHERE key % 2 <> 0 ORDER BY ALL'),
  );
  expect((await failureOf(() => compact(SHOP, at('no'), { ttl: { logins: '1d' } }))).message).toContain(
    'has no stamps',
  );
});

test('large groups come in pieces, a long list stays one entry, and a key is looked up in its group alone', async () => {
  const at = scratch();
  const sql = [
    `INSERT INTO balance (key, value) SELECT 'user ' || range, range FROM range(200000)`,
    `INSERT INTO searches (key, position, value) SELECT 'eager', range, repeat('x', 30) || range FROM range(100000)`,
  ];
  await edit(SHOP, at('narrow'), { drop: ['by-sku'], maxParallelism: 4 });
  await edit(at('narrow'), at('large'), { sql });

  let bytesRead = 0;
  const counting = {
    ...localStorage,
    readRange: (path, range) =>
      localStorage.readRange(path, { ...range, length: (bytesRead += range.length) && range.length }),
  };
  const large = await openAsLarge(at('large'), {}, counting);
  const cost = async (sql, parameters) => {
    bytesRead = 0;
    return { rows: await large.query(sql, parameters), bytesRead };
  };
  expect(large.inspect().rows).toBeNaN();
  const all = await cost(`SELECT count(*)::INT AS n, sum(value)::DOUBLE AS sum FROM balance WHERE key LIKE 'user %'`);
  expect(all.rows).toEqual([{ n: 200_000, sum: (199_999 * 200_000) / 2 }]);
  for (const [filter, parameters] of [
    [`key = 'user 7'`],
    ['b.key IN (?) AND true', ['user 7']],
    ['$k = key', { k: 'user 7' }],
  ]) {
    const one = await cost(`SELECT value FROM balance b WHERE ${filter}`, parameters);
    expect([one.rows, one.bytesRead < all.bytesRead / 3], filter).toEqual([[{ value: 7n }], true]);
  }
  for (const filter of [
    `key = 'user 7' OR value = 8`,
    `key IN ('user 7', 'user ' || 8)`,
    `key = 'user 7' AND EXISTS (FROM balance WHERE value = 9) OR key = 'user 8'`,
  ])
    expect((await cost(`FROM balance WHERE (${filter}) AND key LIKE 'user%'`)).rows, filter).toHaveLength(2);
  await large.query(`CREATE TEMP VIEW balance AS SELECT * REPLACE ('all' AS key) FROM "customer-profile".balance`);
  expect((await cost(`SELECT count(*)::INT AS n FROM balance WHERE key = 'all'`)).rows).toEqual([{ n: 200_010 }]);
  const eager = `SELECT count(*)::INT AS n FROM searches WHERE key = 'eager' AND value = repeat('x', 30) || position`;
  expect(await large.query(eager)).toEqual([{ n: 100_000 }]);
  await large.close();

  const { tables } = await edit(await openAsLarge(at('large')), at('out'), {
    sql: `UPDATE balance SET value = -1 WHERE key = 'user 7'`,
  });
  expect(tables.find(({ table }) => table.endsWith('.balance'))).toMatchObject({
    rows: 200_010,
    copiedChunks: expect.toSatisfy((n) => n >= 3),
  });
  expect((await diff(at('large'), at('out'))).states).toMatchObject([{ rows: { added: 0, removed: 0, changed: 1 } }]);
});

test('the other tools give the same on a savepoint that has not been counted', async () => {
  const at = scratch();
  const [small, large] = [await openSavepoint(SHOP), () => openAsLarge(SHOP)];
  expect(await (await large()).count()).toEqual(small.inspect());
  const sizes = await size(await large());
  expect(sizes).toEqual(await size(small));
  const [{ keys }] = await query(SHOP, 'SELECT count(DISTINCT key)::INT AS keys FROM "order-batches"._timers');
  expect(sizes.states.find(({ table }) => table === 'order-batches._timers').keys).toBe(keys);
  expect(sizes.states.find(({ table }) => table.endsWith('risk-token')).opaque).toContain('Kryo');
  const found = async (savepoint) => {
    const rows = [];
    for await (const row of find(savepoint, 'alice')) rows.push(row);
    return rows;
  };
  expect(await found(await large())).toEqual(await found(small));
  expect((await found(small)).length).toBeGreaterThan(5);
  for (const format of ['parquet', 'arrow', 'csv']) {
    const files = await exportSavepoint(await large(), at(format), { format });
    expect(files.find(({ table }) => table === 'sessions.cookies').rows).toBe(28);
  }
  await exportSavepoint(small, at('counted'), { format: 'csv' });
  for (const file of ['_states.csv', 'sessions.cookies.csv'])
    expect(readFileSync(at('csv', file), 'utf8')).toBe(readFileSync(at('counted', file), 'utf8'));
  expect(await listSavepoints(sample('.'))).toContainEqual(expect.objectContaining({ path: SHOP, kind: 'savepoint' }));
});

test('a missing or cut file is named, fails every table that had a part in it, and no others', async () => {
  const at = scratch();
  const whole = await allRows(await openSavepoint(SHOP));
  const [first, second] = [`${operatorIdOf('sessions')}-0-keyed`, `${operatorIdOf('store-facts')}-1-keyed`];
  await compact(SHOP, at('copy'));
  rmSync(at('copy', first));
  truncateSync(at('copy', second), 2000);
  const { problems } = await verify(at('copy'));
  expect(problems.map(({ message }) => message).sort()).toEqual([
    expect.stringMatching(`${second} is damaged: it is cut short, and has 2000 bytes`),
    expect.stringMatching(`The file ${first} is missing`),
  ]);
  const broken = await openSavepoint(at('copy'));
  const outcomes = new Set();
  for (const { name } of broken.tables().filter((table) => table.name in whole)) {
    const only = { tables: () => [{ name }], rows: (table) => broken.rows(table) };
    const rows = await allRows(only).then(
      (tables) => tables[name],
      ({ code }) => code,
    );
    expect([whole[name], 'DAMAGED_SAVEPOINT'], name).toContainEqual(rows);
    outcomes.add(typeof rows);
  }
  expect(outcomes.size).toBe(2);
  expect(drey(['inspect', at('copy')]).stdout).toContain(`The file ${first} is missing`);
  expect((await failureOf(() => compact(at('copy'), at('out')))).message).toContain('_unreadable');
  expect(existsSync(at('out'))).toBe(false);
});

test('an unknown version, a file that is no metadata and an unknown handle are each named', async () => {
  const at = scratch();
  const bytes = readFileSync(`${VISITS}/_metadata`);
  const opening = async (change) => {
    const copy = Buffer.from(bytes);
    change(copy);
    writeFileSync(at('_metadata'), copy);
    return (await failureOf(() => openSavepoint(at()))).message;
  };
  expect(await opening((copy) => copy.writeInt32BE(7, 4))).toContain('has metadata version 7');
  expect(await opening((copy) => copy.write('PK'))).toContain('does not begin as the metadata of a Flink savepoint');
  const coordinatorTag = bytes.indexOf(Buffer.from(operatorIdOf('visit-counter'), 'hex')) + 24;
  expect(await opening((copy) => copy.writeUInt8(99, coordinatorTag))).toContain(
    `at byte ${coordinatorTag}, a handle of the unknown kind 99`,
  );
});
