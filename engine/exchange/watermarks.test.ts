import { generatorSource, tumbling, z } from 'drey';
import { expect, test } from 'vitest';
import { listSource } from '../operators/source.fixture.ts';
import { ascending, outputOf, start, until, upTo } from './jobs.fixture.ts';

const timestamp = (time) => time;
const counts = (stream, size) =>
  stream
    .keyBy((time) => time % 5, z.int32())
    .window(tumbling(size))
    .aggregate('count', { accumulator: z.int(), create: () => 0, add: (count) => count + 1, result: (count) => count });
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const isIdle = async (running) => (await running.status()).summary === 'All inputs are idle.';

test.each([undefined, 10])('two partitions on three subtasks, one silent, with idleAfter %s', async (idleAfter) => {
  const splits = { p0: upTo(25), p1: [] };
  const build = (job) => counts(job.source('in', listSource(splits), { watermarks: { timestamp, idleAfter } }), 10);
  const running = start(build, { parallelism: 3 });
  if (idleAfter === undefined) {
    await until(async () => (await running.status()).recordsRead === 25);
    await running.checkpoint();
    expect(running.output).toEqual([]);
    expect((await running.status()).summary).toContain('no record from split "p1"');
    splits.p1.push(20);
  }
  await until(() => running.output.length >= 10);
  await running.checkpoint();
  expect(running.output).toEqual(Array(10).fill(2));
});

test('a burst after an idle spell is not late, though some subtasks on its way wake before others', async () => {
  const splits = { p0: [] };
  const build = (job) =>
    counts(
      job
        .source('in', listSource(splits), { watermarks: { timestamp, idleAfter: 5 } })
        .rebalance()
        .map((time) => time),
      5,
    );
  const running = start(build, { parallelism: 3 });
  for (let burst = 0; burst < 3; burst++) {
    await until(() => isIdle(running));
    await running.checkpoint();
    splits.p0.push(...upTo(100).map((i) => 100 * burst + i));
    await until(async () => (await running.status()).recordsRead === splits.p0.length);
  }
  expect((await running.stop({ drain: true })).late).toEqual([]);
  expect(sum(running.output)).toBe(300);
});

test('an idle input holds no time back, though it comes through a shuffle', async () => {
  const build = (job) => {
    const read = (uid, times) =>
      job.source(uid, listSource({ p0: times }), { watermarks: { timestamp, idleAfter: 5 } });
    const quiet = read('quiet', [1, 2])
      .rebalance()
      .map((time) => time);
    return counts(quiet.union(read('busy', upTo(101))), 100);
  };
  const running = start(build, { parallelism: 3 });
  await until(() => running.output.length === 5);
  expect(sum(running.output)).toBeGreaterThanOrEqual(100);
});

test('maxDrift keeps a fast split on one worker near a slow one on another', async () => {
  const leadOf = async (maxDrift) => {
    const latest = [0, 0];
    let lead = 0;
    const generate = (i, split) => {
      latest[split] = split === 0 ? i : 100 * i;
      lead = Math.max(lead, latest[1] - latest[0]);
      return latest[split];
    };
    const source = generatorSource({ count: 20_000, splits: 2, generate });
    const open = (split, ...rest) => {
      const reader = source.open(split, ...rest);
      return {
        read: split === '0' ? async () => reader.read(50) : () => (latest[1] < 19_900 ? reader.read(1) : undefined),
      };
    };
    const build = (job) => counts(job.source('in', { ...source, open }, { watermarks: { timestamp, maxDrift } }), 1000);
    expect(sum(await outputOf(build, { parallelism: 3 }))).toBe(20_200);
    return lead;
  };
  expect(await leadOf(500)).toBeLessThanOrEqual(500 + 100);
  expect(await leadOf(undefined)).toBeGreaterThan(5000);
});

test('no watermark overtakes a record from any subtask, and each timer fires once', async () => {
  const build = (job) =>
    job
      .source('in', generatorSource({ count: 3000, splits: 4, generate: (i) => i }), { watermarks: { timestamp } })
      .keyBy(timestamp, z.int32())
      .process('four', {
        processElement(time, { timers }, out) {
          if (time <= timers.currentWatermark()) out.collect(-1);
          timers.registerEventTimeTimer(time);
        },
        onTimer: (time, _, out) => out.collect(time),
      });
  expect(ascending(await outputOf(build, { parallelism: 3 }))).toEqual(upTo(3000));
});
