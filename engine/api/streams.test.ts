import {
  defineJob,
  generatorSource,
  listState,
  operatorListState,
  outputTag,
  runJob,
  unionListState,
  valueState,
  z,
} from 'drey';
import { testFunction, testJob, testStream } from 'drey/testing';
import { expect, test } from 'vitest';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';

const numbers = (count) => generatorSource({ count, generate: (i) => i });
const keyBy = () => 'k';
const fail = (message) => {
  throw new Error(message);
};

test.each([
  ['an end', {}, ['open a', 'open b', 'open c', 'close c', 'close b', 'close a']],
  ['a failed record', { map: () => fail('no') }, ['open a', 'open b', 'open c', 'close c', 'close b', 'close a']],
  ['a failed open', { open: () => fail('no') }, ['open a', 'close b', 'close a']],
  ['a failed close', { close: () => fail('no') }, ['open a', 'open b', 'open c', 'close c', 'close a']],
])('functions close in reverse order after %s', async (_, fault, expected) => {
  const calls = [];
  const rich = (name) => ({
    open: async () => calls.push(`open ${name}`),
    close: async () => calls.push(`close ${name}`),
    map: String,
    write() {},
  });
  const job = defineJob('life', (job) =>
    job
      .source('in', numbers(3))
      .map(rich('a'))
      .keyBy(keyBy)
      .map({ ...rich('b'), ...fault })
      .sink('c', rich('c')),
  );
  const outcome = await runJob(job, { checkpointDir: scratch()() }).catch((error) => error);
  expect(calls).toEqual(expected);
  expect(outcome.code).toBe(Object.keys(fault).length > 0 ? 'FUNCTION_FAILED' : undefined);
});

test('a failure names the operator, the key and the line', async () => {
  const harness = await testFunction({ processElement: () => fail('bad luck') }, { keyBy, uid: 'risky' });
  expect((await failureOf(() => harness.push(1))).message).toMatch(
    /^In process "risky", key 'k': Error: bad luck\n +at .*streams\.test\.ts:\d+/,
  );
});

test('onError takes the record and keeps what was written and emitted before the throw', async () => {
  const onError = outputTag('failed');
  const fn = {
    state: { seen: listState(z.int()) },
    onError,
    processElement(value, ctx, out) {
      ctx.state.seen.add(value);
      out.collect(ctx.state.seen.get());
      if (value === 2) fail('poison');
    },
  };
  const harness = await testFunction(fn, { keyBy });
  for (const value of [1, 2, 3]) harness.push(value, 10 * value);
  expect(harness.output()).toEqual([[1], [1, 2], [1, 2, 3]]);
  expect(harness.sideOutput(onError)).toMatchObject([
    { key: 'k', record: 2, timestamp: 20, error: { message: 'poison' } },
  ]);
});

test("onError does not take a later operator's failure", async () => {
  const harness = await testStream((input) =>
    input.map((value) => value, { onError: outputTag('failed') }).filter(() => fail('later')),
  );
  expect((await failureOf(() => harness.push(1))).message).toMatch(/^In filter after source "input": Error: later/);
});

test('side outputs are checked and copied, and every consumer has a record of its own', async () => {
  const odd = outputTag('odd', z.object({ n: z.int() }));
  const job = defineJob('sides', (job) => {
    const split = job.source('in', numbers(0)).process('split', {
      processElement(n, ctx, out) {
        const record = { n };
        if (n % 2 !== 0) ctx.output(odd, record);
        out.collect(record);
      },
    });
    const spoil = (record) => Object.assign(record, { n: -record.n });
    split
      .sideOutput(odd)
      .map(spoil)
      .union(split.map(spoil).rebalance())
      .sink('spoiled', { write() {} });
    split.sink('all', { write() {} });
  });
  const harness = await testJob(job);
  harness.push('in', 1, 2);
  expect(harness.output('all')).toEqual([{ n: 1 }, { n: 2 }]);
  expect(harness.output('spoiled')).toEqual([{ n: -1 }, { n: -1 }, { n: -2 }]);
  expect((await failureOf(() => harness.push('in', 0.5))).message).toContain('side output "odd"');
});

test('two inputs share keyed state', async () => {
  const fn = {
    state: { limit: valueState(z.int()) },
    processElement1: ({ n }, ctx, out) => out.collect([ctx.key, n > (ctx.state.limit.value() ?? 0)]),
    processElement2: ([, limit], ctx) => ctx.state.limit.update(limit),
  };
  const harness = await testFunction(fn, { keyBy: ({ id }) => id, keyBy2: ([id]) => id, keySchema: z.int32() });
  harness.push2([1, 10]);
  for (const id of [1, 2]) harness.push({ id, n: 5 });
  expect(harness.output()).toEqual([
    [1, false],
    [2, true],
  ]);
});

test('reduce emits a running value for each key, and goes on after a restore', async () => {
  const build = (input) => input.keyBy(([key]) => key).reduce('sum', ([key, a], [, b]) => [key, a + b]);
  const before = await testStream(build);
  for (const record of [
    ['a', 1],
    ['b', 2],
    ['a', 3],
  ])
    before.push(record);
  const after = await testStream(build, { from: await before.snapshot() });
  after.push(['b', 5]);
  expect([...before.output(), ...after.output()]).toEqual([
    ['a', 1],
    ['b', 2],
    ['a', 4],
    ['b', 7],
  ]);
});

test('operator state needs no key, and is there when a restored function opens', async () => {
  const atOpen = [];
  const fn = {
    state: { list: operatorListState(z.int()), union: unionListState(z.int()) },
    open: (_, { list, union }) => atOpen.push([list.get(), union.get()]),
    map: (n, { state }) => [state.list.add(n), state.union.update([n])],
  };
  const before = await testFunction(fn);
  for (const n of [1, 2]) before.push(n);
  await testFunction(fn, { from: await before.snapshot() });
  expect(atOpen).toEqual([
    [[], []],
    [[1, 2], [2]],
  ]);
});

test('a type of its own is stored through a codec', async () => {
  const Link = z.codec(z.string(), z.instanceof(URL), { decode: (text) => new URL(text), encode: (url) => url.href });
  const fn = {
    state: { last: valueState(Link) },
    map(text, ctx) {
      const last = ctx.state.last.value();
      ctx.state.last.update(new URL(text));
      return last?.hostname;
    },
  };
  const before = await testFunction(fn, { keyBy });
  before.push('https://example.org/a');
  const after = await testFunction(fn, { keyBy, from: await before.snapshot() });
  after.push('https://example.com/');
  expect([before.state('last')[0].value.href, after.output()]).toEqual(['https://example.org/a', ['example.org']]);
});
