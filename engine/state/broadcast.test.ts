import { setImmediate } from 'node:timers/promises';
import { broadcastState, defineJob, generatorSource, listState, runJob, valueState, z } from 'drey';
import { testFunction, testJob } from 'drey/testing';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';
import { listSource } from '../operators/source.fixture.ts';
import { between, forAll } from '../testing/random.fixture.ts';

const keyBy = () => 'k';
const numbers = (count) => generatorSource({ count, generate: (i) => i });
const countingRules = (options) => ({
  broadcast: { rules: broadcastState(z.int32(), z.object({ tags: z.array(z.string()) }), options) },
  processBroadcastElement: (id, ctx) => ctx.broadcast.rules.put(id, { tags: [] }),
  processElement: (_, ctx, out) => out.collect(ctx.broadcast.rules.size),
});

const connecting = ({
  rules,
  events = numbers(100),
  fn = countingRules(),
  write = () => {},
  wait,
  via = (s) => s,
  timed = [],
}) =>
  defineJob('rules', (job) => {
    const source = (uid, source) =>
      job.source(uid, source, timed.includes(uid) ? { watermarks: { timestamp: Number } } : {});
    source('events', events)
      .keyBy(keyBy)
      .connect(via(source('rules', rules)).broadcast({ wait }))
      .process('match', fn)
      .sink('out', { write });
  });

/** Gives rule `i` only once `released` is above it, and has caught up after three. */
const slowRules = (gate) => ({
  position: z.int(),
  splits: () => ['only'],
  open: (_, next = 0) => ({
    read: () => ({ records: next < gate.released ? [next++] : [], position: next, caughtUp: next === 3 }),
  }),
});

test('events wait for the rules of a slow input, across a snapshot too', async () => {
  const gate = { released: 2 };
  const [job, realSources] = [connecting({ rules: slowRules(gate) }), ['events', 'rules']];
  const before = await testJob(job, { realSources });
  expect(before.status()).toBe('Source "events" waits for the broadcast source "rules" to catch up.');
  const after = await testJob(job, { realSources, from: await before.snapshot() });
  gate.released = 3;
  after.advanceClock('1s');
  expect([before.output('out'), after.output('out')]).toEqual([[], new Array(100).fill(3)]);
});

test('with wait: false they do not', async () => {
  const job = connecting({ rules: slowRules({ released: 0 }), wait: false });
  expect((await testJob(job, { realSources: ['events', 'rules'] })).output('out')).toEqual(new Array(100).fill(0));
});

test('bounded rules and events give one output under 20 interleavings', () =>
  forAll(
    { turns: fc.array(between(0, 4), { minLength: 8, maxLength: 8 }) },
    async ({ turns }) => {
      const pause = async (index) => {
        for (let turn = 0; turn < turns[index % 8]; turn++) await setImmediate();
      };
      const paced = (count, shift) => ({
        position: z.int(),
        splits: () => ['only'],
        open: (_, next = 0) => ({
          read: () =>
            pause(next + shift).then(() => (next < count ? { records: [next++], position: next } : undefined)),
        }),
      });
      const seen = [];
      const via = (rules) => rules.mapAsync('enrich', (id) => pause(id).then(() => id));
      await runJob(
        connecting({ rules: paced(5, 0), events: paced(6, 3), via, write: (size) => void seen.push(size) }),
        { checkpointDir: scratch()() },
      );
      expect(seen).toEqual(new Array(6).fill(5));
    },
    20,
  ));

const timerAt50 = {
  processBroadcastElement() {},
  processElement: (_, ctx) => ctx.timers.registerEventTimeTimer(50),
  onTimer: (time, _, out) => out.collect(time),
};

test('a rules input with watermarks holds time back until it is idle, and one without never does', async () => {
  const open = async (timed) => {
    const harness = await testJob(connecting({ rules: listSource({}), fn: timerAt50, timed }));
    harness.push('events', 100);
    return harness;
  };
  const [held, free] = [await open(['events', 'rules']), await open(['events'])];
  expect([held.output('out'), free.output('out')]).toEqual([[], [50]]);
  held.idle('rules');
  expect(held.output('out')).toEqual([50]);
});

test('a function that holds events until the watermark finds a rule that is earlier but arrives later', async () => {
  const fn = {
    state: { held: listState(z.int()) },
    broadcast: { rules: broadcastState(z.int(), z.boolean()) },
    processBroadcastElement: (at, ctx) => ctx.broadcast.rules.put(at, true),
    processElement(at, ctx) {
      ctx.state.held.add(at);
      ctx.timers.registerEventTimeTimer(at);
    },
    onTimer: (time, ctx, out) =>
      out.collect([ctx.state.held.get()[0], ...[...ctx.broadcast.rules.keys()].filter((at) => at <= time)]),
  };
  const harness = await testJob(connecting({ rules: listSource({}), fn, timed: ['events', 'rules'] }));
  harness.push('events', 11, 100);
  harness.push('rules', 10, 20);
  expect(harness.output('out')).toEqual([[11, 10]]);
});

test('a map from long to string has the right types in SQL and after a restore', async () => {
  const fn = {
    broadcast: { names: broadcastState(z.int64(), z.string()) },
    processBroadcastElement: (id, ctx) => ctx.broadcast.names.put(id, 'big'),
    processElement: (_, ctx, out) => out.collect([...ctx.broadcast.names.entries()]),
  };
  const before = await testFunction(fn);
  before.push2(9007199254740993n);
  const from = await before.snapshot();
  const rows = await from
    .query('SELECT map_key, typeof(map_key) AS type, value FROM names')
    .finally(() => from.close());
  expect(rows).toEqual([{ map_key: 9007199254740993n, type: 'BIGINT', value: 'big' }]);
  const after = await testFunction(fn, { from });
  after.push('x');
  expect(after.output()).toEqual([[[9007199254740993n, 'big']]]);
});

test('entries expire one by one, and are left out of a snapshot', async () => {
  const harness = await testFunction(countingRules({ ttl: 50 }));
  harness.push2(1);
  harness.setClock(30);
  harness.push2(2);
  for (const time of [49, 50]) {
    harness.setClock(time);
    harness.push('x');
  }
  expect([harness.output(), harness.state('rules').map(({ map_key }) => map_key)]).toEqual([[2, 1], [2]]);
});

test("the broadcast side reads and writes every key's state", async () => {
  const fn = {
    state: { total: valueState(z.int()) },
    processElement: (_, ctx) => ctx.state.total.update((ctx.state.total.value() ?? 0) + 1),
    processBroadcastElement: (least, ctx, out) =>
      ctx.forEachKey((key, { total }) => (total.value() >= least ? out.collect(key) : total.clear())),
  };
  const harness = await testFunction(fn, { keyBy: (key) => key });
  for (const key of 'abacca') harness.push(key);
  harness.push2(2);
  expect([harness.output().sort(), harness.state('total').length]).toEqual([['a', 'c'], 2]);
});

test.each([
  ['put', (ctx) => ctx.broadcast.rules.put(1, { tags: [] }), 'outside processBroadcastElement'],
  ['remove', (ctx) => ctx.broadcast.rules.remove(1), 'outside processBroadcastElement'],
  ['clear', (ctx) => ctx.broadcast.rules.clear(), 'outside processBroadcastElement'],
  ['a change to a value', (ctx) => ctx.broadcast.rules.get(1).tags.push('x'), 'not extensible'],
  ['forEachKey', (ctx) => ctx.forEachKey(() => {}), 'outside the broadcast side'],
])('%s on the main side is refused', async (_, act, message) => {
  const harness = await testFunction({ ...countingRules(), processElement: (_, ctx) => act(ctx) }, { keyBy });
  harness.push2(1);
  expect((await failureOf(() => harness.push('x'))).message).toContain(message);
});
