import { arraySource, broadcastState, defineJob, generatorSource, z } from 'drey';
import { expect, test } from 'vitest';
import { withClock } from '../checkpoints/simulation.fixture.ts';
import { listSource } from '../operators/source.fixture.ts';
import { startIn } from '../run/start-job.ts';
import { outputOf, start, until, upTo } from './jobs.fixture.ts';

const broadcast = { rules: broadcastState(z.int32(), z.int32()) };

test('every subtask gets the updates of several splits in the same order', async () => {
  const build = (job) => {
    const rules = job.source(
      'rules',
      generatorSource({ count: 1500, splits: 3, generate: (i, split) => 3 * i + split }),
    );
    return job
      .source('events', arraySource(upTo(3)))
      .rebalance()
      .connect(rules.broadcast())
      .process('log', {
        broadcast,
        processBroadcastElement: (rule, ctx) => ctx.broadcast.rules.put(ctx.broadcast.rules.size, rule),
        processElement: (_, ctx, out) => out.collect([...ctx.broadcast.rules.values()]),
      });
  };
  const orders = await outputOf(build, { parallelism: 3 });
  expect(new Set(orders[0]).size).toBe(4500);
  expect(orders).toEqual([orders[0], orders[0], orders[0]]);
});

test('events on every subtask wait for a slow broadcast, across a checkpoint and a restore at another parallelism', async () => {
  let allowed = 1;
  const slow = {
    position: z.int(),
    splits: () => ['rules'],
    open: (_, next = 0) => ({
      read: () => ({ records: next < allowed ? [next++] : [], position: next, caughtUp: next === 3 }),
    }),
  };
  const build = (job) =>
    job
      .source('events', listSource({ p0: upTo(50), p1: upTo(50) }))
      .keyBy(String)
      .connect(job.source('rules', slow).broadcast())
      .process('match', {
        broadcast,
        processBroadcastElement: (rule, ctx) => ctx.broadcast.rules.put(rule, rule),
        processElement: (_, ctx, out) => out.collect(ctx.broadcast.rules.size),
      });
  const first = start(build, { parallelism: 3 });
  await until(async () => (await first.status()).recordsRead === 1);
  await first.checkpoint();
  await first.stop();
  const second = start(build, { parallelism: 2 });
  await second.checkpoint();
  expect([...first.output, ...second.output]).toEqual([]);
  allowed = 3;
  await until(() => second.output.length === 100);
  expect(second.output).toEqual(Array(100).fill(3));
});

test.each([1, 3])('a slow sink keeps few records in flight, so checkpoints complete (parallelism %d)', (parallelism) =>
  withClock(0, async (clock) => {
    let [read, written, mostInFlight] = [0, 0, 0];
    const generate = (i) => {
      mostInFlight = Math.max(mostInFlight, ++read - written);
      return i;
    };
    const write = () => new Promise((resolve) => clock.after(20, resolve)).then(() => written++);
    const job = defineJob('slow', (job) => {
      job
        .source('in', generatorSource({ count: Infinity, splits: 3, generate }))
        .rebalance()
        .map((i) => i)
        .keyBy(String)
        .sink('slow', { write });
    });
    const running = startIn({ clock }, job, { parallelism, checkpointInterval: '1h', checkpointTimeout: '1000h' });
    for (let round = 1; round <= 3; round++) {
      const target = written + 300;
      await until(() => written >= target);
      const before = read;
      await running.checkpoint();
      expect(written).toBeGreaterThanOrEqual(before);
    }
    await running.stop();
    expect(written).toBe(read);
    // Five seconds of writing, on the simulated clock.
    expect(mostInFlight).toBeLessThan(250 * parallelism);
  }),
);
