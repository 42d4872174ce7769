import { readFileSync } from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';
import { tableFromIPC } from 'apache-arrow';
import { expect, onTestFinished, test } from 'vitest';
import { scratch } from '../core/scratch.fixture.ts';
import { arraySource, decimal, defineJob, valueState, z } from '../index.ts';
import { bootstrap, exportSavepoint } from '../toolkit.ts';

const Value = z.object({
  id: z.bigint(),
  price: decimal(10, 2),
  at: z.date(),
  tags: z.array(z.string()),
  kind: z.enum(['a', 'b']),
  note: z.string().optional(),
});
const job = defineJob('typed', (job) => {
  job
    .source('none', arraySource([]))
    .keyBy(String)
    .process('op', { state: { all: valueState(Value) }, processElement() {} });
});
const VALUE = { id: 2n ** 62n + 1n, price: '12.50', at: new Date(1234), tags: ['x', 'é"'], kind: 'b' };

async function exported(format, rows = [{ key: '=1+1', value: VALUE }]) {
  const at = scratch();
  await bootstrap(at('saved'), { job, states: { all: rows } });
  const files = await exportSavepoint(at('saved'), at("it's out"), { format });
  return files.find(({ table }) => table === 'op.all').path;
}

async function read(query, path) {
  const database = await DuckDBInstance.create();
  onTestFinished(() => database.closeSync());
  const result = await (await database.connect()).runAndReadAll(query, [path]);
  return { types: result.columnTypes().map(String), row: result.getRowsJson()[0] };
}

test('Parquet keeps types', async () => {
  expect(await read('SELECT key, value.* FROM read_parquet(?)', await exported('parquet'))).toEqual({
    types: ['VARCHAR', 'BIGINT', 'DECIMAL(10,2)', 'TIMESTAMP', 'VARCHAR[]', 'VARCHAR', 'VARCHAR'],
    row: ['=1+1', `${VALUE.id}`, '12.50', '1970-01-01 00:00:01.234', VALUE.tags, 'b', null],
  });
});

test('Arrow keeps types, over several batches and with none', async () => {
  const rows = Array.from({ length: 70_000 }, (_, key) => ({
    key: `${key}`,
    value: { ...VALUE, kind: key % 2 ? 'a' : 'b' },
  }));
  const table = tableFromIPC(readFileSync(await exported('arrow', rows)));
  expect([table.numRows, table.batches.length > 1]).toEqual([rows.length, true]);
  const { key, value } = table.get(rows.length - 1);
  expect({ ...value.toJSON(), tags: [...value.tags], price: String(value.price) }).toEqual({
    ...rows[key].value,
    price: '1250',
    at: 1234,
    note: null,
  });
  expect(String(table.getChild('value').type)).toMatch(/id:Int64, price:Decimal\[10e\+2\], at:Timestamp<MILLI/);
  expect(tableFromIPC(readFileSync(await exported('arrow', []))).schema.names).toEqual(['key', 'key_group', 'value']);
});

test('CSV has a column for each field, and disarms formulas', async () => {
  const { row } = await read('SELECT * EXCLUDE key_group FROM read_csv(?, all_varchar = true)', await exported('csv'));
  expect(row).toEqual(["'=1+1", `${VALUE.id}`, '12.50', VALUE.at.toJSON(), JSON.stringify(VALUE.tags), 'b', null]);
});

test('NDJSON keeps every digit', async () => {
  const { row } = await read(
    'SELECT key, value.id, value.price, value.tags FROM read_json(?)',
    await exported('ndjson'),
  );
  expect(row).toEqual(['=1+1', `${VALUE.id}`, '12.50', VALUE.tags]);
});
