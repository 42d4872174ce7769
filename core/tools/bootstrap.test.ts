import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { arraySource, defineJob, listState, mapState, runJob, valueState, z } from '../../index.ts';
import { bootstrap, diff, exportSavepoint } from '../../toolkit.ts';
import { failureOf, scratch } from '../scratch.fixture.ts';

const Totals = z.object({ orders: z.int32(), spent: z.number(), since: z.date().optional() });
const state = { totals: valueState(Totals), recent: listState(z.int32()), stock: mapState(z.string(), z.int32()) };

/** Reports the state of one key, and the timers that fire. */
function shop(key = '1.10', Key = z.string()) {
  const seen = [];
  const job = defineJob('shop', (job) => {
    job
      .source('visits', arraySource([key]))
      .keyBy((key) => key, Key)
      .process('users', {
        state,
        processElement: (_, { state }) =>
          void seen.push(state.totals.value(), state.recent.get(), [...state.stock.entries()]),
        onTimer: (time, { key }) => void seen.push({ key, time }),
      });
  });
  return { job, seen };
}

async function seenAfter(states, { job, seen } = shop(), options = {}) {
  const at = scratch();
  await bootstrap(at('first'), { job, states, ...options });
  await runJob(job, { from: at('first'), checkpointDir: at('checkpoints'), parallelism: 2 });
  return seen;
}

const file = (name, text) => scratch({ [name]: text })(name);
const TOTALS = { orders: 2, spent: 1234.5, since: new Date('2027-02-01') };

test.each([
  ['a.csv', 'key,orders,spent,since\n1.10,2,1234.5,2027-02-01\n1.1,0,0,\n'],
  ['a.csv', 'key,key_group,value.orders,value.spent,value.since\n1.10,999,2,1234.5,2027-02-01\n'],
  ['a.CSV', '\ufeffTotals\r\n\r\nUser;Orders;Spent;Since\r\n1.10;2;1.234,5;1 Feb 2027\r\n;;;\r\n'],
  ['a.json', '[{ "key": "1.10", "orders": 2, "spent": 1234.5, "since": "2027-02-01" }]'],
  ['a.ndjson', '{ "key": "1.10", "value": { "orders": 2, "spent": 1234.5, "since": "2027-02-01T00:00:00.000Z" } }'],
])('a job starts from %s: %j', async (name, text) => {
  expect(await seenAfter({ totals: file(name, text) })).toEqual([TOTALS, [], []]);
});

test('a query can group a file', async () => {
  const orders = file('a.csv', 'user,amount,day\nada,1000,2027-02-01\nada,234.5,2027-02-03\n');
  const totals = `SELECT user AS key, count(*) AS orders, sum(amount) AS spent, min(day) + 0 AS since FROM '${orders}' GROUP BY ALL`;
  expect(await seenAfter({ totals }, shop('ada'))).toEqual([TOTALS, [], []]);
});

test('lists, maps and timers under a composite key, and back through Parquet and CSV', async () => {
  const key = { site: 'north', sensor: 7 };
  const { job, seen } = shop(key, z.object({ site: z.string(), sensor: z.int32() }));
  const states = {
    totals: file('a.csv', 'sensor,site,orders,spent\n7,north,1,2\n'),
    recent: [
      { key, value: 30 },
      { key, position: 5, value: 20 },
      { key, position: 0, value: 10 },
    ],
    stock: (async function* () {
      yield { key, map_key: 'pens', value: 3 };
    })(),
    _timers: "SELECT { site: 'north', sensor: 7 } AS key, 1000 AS timestamp",
  };
  const at = scratch();
  await bootstrap(at('first'), { job, states });
  await runJob(job, { from: at('first'), checkpointDir: at('checkpoints') });
  expect(seen).toEqual([{ orders: 1, spent: 2 }, [10, 20, 30], [['pens', 3]], { key, time: 1000 }]);

  for (const format of ['parquet', 'csv']) {
    await exportSavepoint(at('first'), at(format), { format });
    const files = Object.keys(states).map((name) => [name, at(format, `users.${name}.${format}`)]);
    await bootstrap(at(`${format}-again`), { job, states: Object.fromEntries(files) });
    expect(await diff(at('first'), at(`${format}-again`))).toMatchObject({ same: true });
  }
});

test('what a CSV file leaves open is settled by an option', async () => {
  const states = { totals: file('a.csv', 'key,orders,spent,since\n1.10,2,1234.5,01/02/2027\n') };
  expect((await failureOf(() => seenAfter(states))).message).toMatch(/line 2.*01\/02\/2027/);
  expect(await seenAfter(states, shop(), { dateOrder: 'day-first' })).toEqual([TOTALS, [], []]);
});

test.each([
  ['key,orders,spent\na,1,1\na,2,2', 'FILE', "two rows with key 'a'"],
  ['key,orders,spent\na,1.5,1', 'FILE', "key 'a': value.orders"],
  ['key,orders,spent\na,1,1\n,1,1', 'FILE', 'line 3: the key is empty'],
  ['key,orders,spent,snice\na,1,1,', 'FILE', 'has a column "snice"'],
  ['', 'totals.xlsx', 'neither a query nor a file'],
  ['key,orders\na,1', 'FILE', 'no column for value.spent'],
  ['key,orders,spent,value.spent\na,1,1,2', 'FILE', 'value.spent twice'],
  ['key,orders,spent\n1.0,1,1', "FROM 'FILE'", '"key" as DOUBLE'],
  ['key,orders,spent,since\na,1,1,01/02/2027', "FROM 'FILE'", '01/02/2027'],
  ['[{"key":"a","orders":1,"spent":1,"since":"01-02-2027"}]', 'FILE', '01-02-2027'],
])('refused, with no output: %j as %s', async (text, source, message) => {
  const at = scratch();
  const totals = source.replace('FILE', file(text.startsWith('[') ? 'a.json' : 'a.csv', text));
  const error = await failureOf(() => bootstrap(at('first'), { job: shop().job, states: { totals } }));
  expect(error.message).toContain(message);
  expect(existsSync(at('first'))).toBe(false);
});
