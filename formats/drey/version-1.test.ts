import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CompressionType, compressionRegistry, tableFromIPC } from 'apache-arrow';
import { expect, test } from 'vitest';
import { ROOT } from '../../cli/drey.fixture.ts';
import { queryOnce, rowsOf } from '../../core/savepoint/jobs.fixture.ts';
import { scratch } from '../../core/scratch.fixture.ts';
import { runJob } from '../../index.ts';
import job, { everything } from '../../test-data/savepoint-v1.job.ts';
import { openSavepoint } from '../../toolkit.ts';
import { nativeZstd, portableZstd } from './zstd.ts';

const V1 = join(ROOT, 'test-data/savepoint-v1');
const HOUR = 3_600_000;
const [alice, bob] = [
  { key: 'alice', key_group: 116 },
  { key: 'bob', key_group: expect.any(Number) },
];
const byKey = async (path, table) => (await rowsOf(path, table)).sort((a, b) => a.key.localeCompare(b.key));

test('a savepoint of format 1 opens whole, wherever it is moved to', async () => {
  const path = scratch()('moved');
  cpSync(V1, path, { recursive: true });
  const time = (value) => ({ value, last_access: new Date(value), expires_at: new Date(value + HOUR) });
  expect((await openSavepoint(path)).inspect()).toMatchObject({ job: 'everything', formatVersion: 1, rows: 13 });
  expect(await byKey(path, 'latest')).toStrictEqual([alice, bob].map((user) => ({ ...user, value: everything })));
  expect(await byKey(path, 'times')).toEqual([
    { ...alice, position: 0, ...time(0) },
    { ...alice, position: 1, ...time(2000) },
    { ...bob, position: 0, ...time(1000) },
  ]);
  expect(await byKey(path, 'visits')).toEqual([
    { ...alice, map_key: 'home', value: 2 },
    { ...bob, map_key: 'home', value: 1 },
  ]);
  expect(await queryOnce(path, "FROM users._timers WHERE key = 'alice' ORDER BY timestamp")).toEqual([
    { ...alice, domain: 'event', timestamp: new Date(60_000) },
    { ...alice, domain: 'event', timestamp: new Date(62_000) },
    { ...alice, domain: 'processing', timestamp: new Date('3000-01-01Z') },
  ]);
  expect(await rowsOf(path, 'positions')).toMatchObject([{ subtask: 0, value: { position: { next: 3 } } }]);
});

test('a savepoint of format 1 restores, and the job goes on', async () => {
  const savepoint = scratch()('next');
  expect(await runJob(job, { from: V1, savepoint, params: { count: '4' } })).toMatchObject({ recordsRead: 1 });
  expect(await byKey(savepoint, 'latest')).toStrictEqual(await byKey(V1, 'latest'));
  expect((await byKey(savepoint, 'times')).map((row) => row.value)).toEqual([0, 2000, 1000, 3000]);
  expect((await byKey(savepoint, 'visits')).map((row) => row.value)).toEqual([2, 2]);
  expect(await rowsOf(savepoint, 'users._timers')).toHaveLength(6);
});

test('an independent Arrow library reads the chunks that drey writes', async () => {
  const savepoint = scratch()('sp');
  await runJob(job, { savepoint, params: { count: '3000' } });
  compressionRegistry.set(CompressionType.ZSTD, { decode: (await portableZstd()).decompress });
  const files = readdirSync(savepoint).filter((name) => name.endsWith('.arrow'));
  const [, latest, times] = files.map((name) => tableFromIPC(readFileSync(join(savepoint, name))));
  const { string, boolean, number, int32, uint32, int64, uint64, bytes, date, tuple, record, set } =
    latest.get(0).value;
  expect(everything).toMatchObject({ boolean, number, int32, uint32, int64, uint64, bytes });
  expect([string, date]).toEqual(['Zoë東京😀 \ufdd0d83d', everything.date.getTime()]);
  expect([tuple.toJSON(), record.toJSON(), [...set]]).toEqual([{ f0: 'eu', f1: 42 }, { x: 1 }, ['a', 'b']]);
  expect([...times.getChild('value')].map(Number)).toEqual((await rowsOf(savepoint, 'times')).map((row) => row.value));
});

test.each([0, 1, 3_000_000])('the native and the portable zstd read each other (%d bytes)', async (length) => {
  const [native, portable] = [await nativeZstd(), await portableZstd()];
  const bytes = new Uint8Array(length).map((_, index) => (index * index) >> 7);
  expect(Buffer.compare(portable.decompress(native.compress(bytes), length), bytes)).toBe(0);
  expect(Buffer.compare(native.decompress(portable.compress(bytes), length), bytes)).toBe(0);
});
