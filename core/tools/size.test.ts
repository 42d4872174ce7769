import { expect, test } from 'vitest';
import { arraySource, defineJob, listState, valueState, z } from '../../index.ts';
import { bootstrap, compact, estimate, size } from '../../toolkit.ts';
import { keyGroupOf } from '../keys/key-groups.ts';
import { failureOf, scratch } from '../scratch.fixture.ts';

const DAY = 86_400_000;
const NOW = 100 * DAY;
const state = { total: valueState(z.number()), recent: listState(z.number(), { ttl: '30d' }) };
const job = defineJob('sizes', (job) => {
  job
    .source('numbers', arraySource([]))
    .keyBy((key) => key, z.int32())
    .process('op', { state, processElement() {} });
});

// A row of `total` is 16 bytes: key 4, key group 4, value 8. One of `recent` adds position 4 and stamp 8, to make 28.
async function saved() {
  const path = scratch()('saved');
  const total = Array.from({ length: 10 }, (_, key) => ({ key, value: 1 }));
  const element = (key, days) => ({ key, value: 1, last_access: new Date(NOW - days * DAY) });
  const recent = [element(3, 40), element(3, 7), element(3, 2), element(3, 0), element(10, 2)];
  await bootstrap(path, { job, states: { total, recent } });
  return path;
}

test('keys, bytes, the heaviest key and ages', async () => {
  const { states, total } = await size(await saved(), { at: NOW });
  expect(total).toMatchObject({ keys: 11, rows: 15, rawBytes: 300 });
  expect(states).toMatchObject([
    { table: 'op.total', keys: 10, rawBytes: 160, ages: undefined },
    { table: 'op.recent', keys: 2, rawBytes: 140, expired: { rows: 1, bytes: 28 } },
  ]);
  expect(states[1].heaviestKeys).toEqual([
    { key: 3, rows: 4, bytes: 112 },
    { key: 10, rows: 1, bytes: 28 },
  ]);
  expect(states[1].ages.filter(({ rows }) => rows > 0).map(({ under, rows }) => [under, rows])).toEqual([
    [60_000, 1],
    [7 * DAY, 2],
    [30 * DAY, 1],
    [90 * DAY, 1],
  ]);
});

test('skew over key groups and subtasks', async () => {
  const [groups, halves] = [new Array(128).fill(0), [0, 0]];
  for (let key = 0; key <= 10; key++) {
    const bytes = { 3: 16 + 112, 10: 28 }[key] ?? 16;
    groups[keyGroupOf(key, 128)] += bytes;
    halves[keyGroupOf(key, 128) >> 6] += bytes;
  }
  const [{ keyGroups, subtasks }] = (await size(await saved(), { parallelism: 2 })).operators;
  expect(keyGroups.bytes).toEqual(groups);
  expect(subtasks).toEqual({ bytes: halves, skew: expect.closeTo(Math.max(...halves) / 150) });
});

test('a TTL frees what compact drops', async () => {
  const [path, options] = [await saved(), { at: NOW, ttl: { recent: '7d' } }];
  expect((await size(path, options)).states[1].expired).toEqual({ rows: 2, bytes: 56, after: 7 * DAY });
  expect((await compact(path, undefined, { ...options, dryRun: true })).rows).toBe(15 - 2);
});

test('a projection, and an estimate from the schemas', async () => {
  const { projection } = await size(await saved(), { keys: 1100 });
  expect(projection.total).toMatchObject({ keys: 1100, rows: 1500, rawBytes: 30_000 });
  expect((await estimate({ job, keys: 1000 })).states).toMatchObject([
    { table: 'op.recent', rows: 8000, rawBytes: 8000 * 28, ruleOfThumbBytes: 1000 * (4 + 8 * 8 + 20) },
    { table: 'op.total', rows: 1000, rawBytes: 1000 * 16, ruleOfThumbBytes: 1000 * (4 + 8 + 20) },
  ]);
});

test.each([
  [{ ttl: { total: '1d' } }, 'ages of its rows are not known'],
  [{ parallelism: 129 }, 'max parallelism of 128'],
])('%j has no answer', async (options, message) => {
  expect((await failureOf(async () => size(await saved(), options))).message).toContain(message);
});
