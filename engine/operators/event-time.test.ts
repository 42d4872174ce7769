import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineJob, generatorSource, runJob, session, sliding, tumbling, z } from 'drey';
import { testJob, testStream } from 'drey/testing';
import { expect, test } from 'vitest';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';
import { listSource } from './source.fixture.ts';

const event = (at, key = 'a') => ({ key, at });
const COUNT = {
  accumulator: z.int(),
  create: () => 0,
  add: (count) => count + 1,
  result: (count, { key, start }) => `${key} ${start}: ${count}`,
};

const counting = (source, watermarks = {}) =>
  defineJob('count', (job) => {
    job
      .source('in', source, { watermarks: { timestamp: ({ at }) => at, ...watermarks } })
      .keyBy(({ key }) => key)
      .window(tumbling(10))
      .aggregate('count', COUNT)
      .sink('out', { write() {} });
  });
const reading = (source, watermarks, options) =>
  testJob(counting(source, watermarks), { realSources: ['in'], ...options });
const gauge = (harness, operator, name) =>
  harness.metrics().find((m) => m.operator === operator && m.name === `drey.${name}`).value;

test('with data in one split only, windows fire once the other is idle, and until then it is named', async () => {
  const harness = await reading(listSource({ busy: [event(1), event(25)], empty: [] }), { idleAfter: '1s' });
  harness.advanceClock(900);
  expect(harness.output('out')).toEqual([]);
  expect(harness.status()).toContain('no record from split "empty" of source "in"');
  harness.advanceClock(200);
  expect(harness.output('out')).toEqual(['a 0: 1']);
});

test('when input stops, the window stays open, the status says why, and a drain fires it', async () => {
  const harness = await reading(listSource({ only: [1, 2, 3, 4, 5].map((at) => event(at)) }), { idleAfter: 100 });
  harness.advanceClock('1m');
  expect([harness.output('out'), harness.status()]).toEqual([[], 'All inputs are idle.']);
  await harness.drain();
  expect(harness.output('out')).toEqual(['a 0: 5']);
});

test.each([
  [5, 6],
  [6, 5],
])('splits that stop at %i and then %i and go idle leave the greater watermark', async (first, second) => {
  const splits = { first: [event(first)], second: [] };
  const harness = await reading(listSource(splits), { idleAfter: 100 });
  harness.advanceClock(50);
  splits.second.push(event(second));
  harness.advanceClock(500);
  expect(gauge(harness, 'count', 'watermark')).toBe(5);
});

test.each([
  ['left', 'right'],
  ['right', 'left'],
])('so do two sources, when %s goes idle before %s', async (...order) => {
  const job = defineJob('two', (job) => {
    const [left, right] = ['left', 'right'].map((uid) =>
      job.source(uid, listSource({}), { watermarks: { timestamp: Number } }),
    );
    left
      .union(right)
      .keyBy(String)
      .process('both', { processElement() {} });
  });
  const harness = await testJob(job);
  harness.watermark('left', 4);
  harness.watermark('right', 5);
  expect(gauge(harness, 'both', 'watermark')).toBe(4);
  for (const uid of order) harness.idle(uid);
  expect(gauge(harness, 'both', 'watermark')).toBe(5);
});

test('after a restore, a record for a window that has fired is late, and the window is not emitted again', async () => {
  const splits = { only: [event(1), event(15)] };
  const before = await reading(listSource(splits));
  expect(before.output('out')).toEqual(['a 0: 1']);
  splits.only.push(event(3));
  const after = await reading(listSource(splits), {}, { from: await before.snapshot() });
  await after.drain();
  expect([after.output('out'), after.lateRecords()]).toEqual([['a 10: 1'], [event(3)]]);
});

test("a key's window fires on the records of other keys", async () => {
  const harness = await reading(listSource({ only: [event(1, 'a'), event(100, 'b')] }));
  expect(harness.output('out')).toEqual(['a 0: 1']);
});

test('with a split an hour ahead, maxDrift bounds the open windows; without it the laggard is named', async () => {
  const run = (at) => Array.from({ length: 500 }, (_, index) => event(at + 10 * index));
  const open = (watermarks) => reading(listSource({ behind: run(0), ahead: run(3_600_000) }), watermarks);
  const [aligned, free] = [await open({ maxDrift: '1s' }), await open({})];
  expect([aligned.state('windows').length, free.state('windows').length]).toEqual([2, 501]);
  expect(free.status()).toBe('Event time is held at 1970-01-01T00:00:04.989Z by split "behind" of source "in".');
});

test('a split that is paused for being ahead is not idle, and goes on when the laggard is', async () => {
  const source = listSource({ behind: [event(1)], ahead: [event(5000), event(5001), event(9000)] });
  const harness = await reading(source, { maxDrift: 100, idleAfter: '1s' });
  harness.advanceClock('5s');
  expect([harness.output('out'), harness.lateRecords()]).toEqual([['a 0: 1', 'a 5000: 2'], []]);
});

test('splits come and go, and one that comes back goes on from its position', async () => {
  const splits = { a: [event(1, 'a')] };
  const source = listSource(splits, { discoverEvery: '1s' });
  const harness = await reading(source, { maxDelay: '1h' });
  const discover = async () => {
    harness.advanceClock('1s');
    await harness.settle();
    return [...source.opened];
  };
  const { a } = splits;
  splits.b = [event(2, 'b')];
  expect(await discover()).toEqual(['a', 'b']);
  delete splits.a;
  expect(await discover()).toEqual(['b']);
  splits.a = [...a, event(3, 'a')];
  expect(await discover()).toEqual(['b', 'a']);
  await harness.drain();
  expect(harness.output('out').sort()).toEqual(['a 0: 2', 'b 0: 1']);
});

test('a split that starts at the latest and is empty at the savepoint loses nothing that comes after', async () => {
  const splits = { only: [event(1), event(2)] };
  const plain = listSource(splits);
  const open = (name, saved) => ({ ...plain.open(name, saved ?? splits[name].length), start: splits[name].length });
  const from = await (await reading({ ...plain, open })).snapshot();
  splits.only.push(event(3));
  const harness = await reading({ ...plain, open }, {}, { from });
  await harness.drain();
  expect(harness.output('out')).toEqual(['a 0: 1']);
});

test('late records with no late output go to files that the summary names', async () => {
  const times = [1, 50, 2, 3];
  const source = generatorSource({ count: 4, generate: (i) => event(times[i]) });
  const { late } = await runJob(counting(source), { checkpointDir: scratch()() });
  expect(late).toMatchObject([{ uid: 'count', records: 2 }]);
  const text = readdirSync(late[0].folder).map((name) => readFileSync(join(late[0].folder, name), 'utf8'));
  expect(text).toEqual(['{"key":"a","at":2}\n{"key":"a","at":3}\n']);
});

const windowing = (assigner, options) => (input) =>
  input
    .keyBy(String)
    .window(assigner, options)
    .aggregate('count', { ...COUNT, merge: (a, b) => a + b });

test.each([[tumbling(20)], [sliding(20, 10)], [session(5)], [tumbling(10, { clock: 'processing' })]])(
  'a restore refuses other windows (%#)',
  async (assigner) => {
    const before = await testStream(windowing(tumbling(10)));
    before.push('a', 15);
    const from = await before.snapshot();
    const { message } = await failureOf(() => testStream(windowing(assigner), { from }));
    expect(message).toContain('was saved with tumbling(10ms) in event time');
  },
);

test.each([[tumbling(10)], [session(5)]])(
  'windows close after a restore that allows more lateness (%#)',
  async (assigner) => {
    const before = await testStream(windowing(assigner, { allowedLateness: 10 }));
    for (const time of [1, 11]) before.push('a', time);
    before.watermark(10);
    const after = await testStream(windowing(assigner, { allowedLateness: 100 }), { from: await before.snapshot() });
    after.watermark(99);
    expect(after.state('windows')).toHaveLength(2);
    after.watermark(200);
    expect([after.state('windows'), after.timers()]).toEqual([[], []]);
  },
);

test.each([
  [Number.NaN, 'the timestamp is NaN'],
  [Infinity, 'the timestamp is Infinity'],
  ['2027-01-01', "the timestamp is '2027-01-01'"],
  [undefined, 'the timestamp is undefined'],
  [new Date(Number.NaN), 'the timestamp is Invalid Date'],
  [86_400_001, 'more than 1d ahead of the clock'],
])('the timestamp %s is bad input', async (at, message) => {
  const failure = await failureOf(() => reading(listSource({ only: [event(at)] })));
  expect(failure).toMatchObject({ code: 'BAD_INPUT', message: expect.stringContaining(message) });
});
