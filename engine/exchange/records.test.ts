import { arraySource, outputTag, valueState, z } from 'drey';
import { expect, test } from 'vitest';
import { rowsOf } from '../../core/savepoint/jobs.fixture.ts';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';
import { ascending, outputOf, start, upTo } from './jobs.fixture.ts';

class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  get cents() {
    return this.#cents;
  }
}
const Priced = z.object({
  price: z.codec(z.int(), z.instanceof(Money), { decode: (cents) => new Money(cents), encode: ({ cents }) => cents }),
});
const numbers = (job, count) => job.source('in', arraySource(upTo(count)));
const prices = (job) => numbers(job, 50).map((cents) => ({ price: new Money(cents) }));
const subtaskOf = { map: (_, { runtime }) => `${runtime.subtaskIndex}/${runtime.parallelism}` };
const distinct = (values) => [...new Set(values)].sort();

test('an instance crosses threads by its codec', async () => {
  const output = await outputOf((job) => prices(job).returns(Priced).rebalance(), { parallelism: 3 });
  expect(ascending(output.map(({ price }) => price.cents))).toEqual(upTo(50));
});

test('without a codec the job fails, naming the class and the way on', async () => {
  expect(await failureOf(() => outputOf((job) => prices(job).rebalance(), { parallelism: 3 }))).toMatchObject({
    code: 'BAD_VALUE',
    message: expect.stringMatching(/input of sink "output".*an instance of Money/),
    hint: expect.stringContaining('z.codec'),
  });
});

const swallowing = (record, out) => {
  try {
    out.collect(record);
  } catch {}
};

test('a record that cannot cross fails the job even if the error is caught, since half of it is in the batch', async () => {
  const build = (job) =>
    numbers(job, 50)
      .map((id) => ({ id, price: id === 1 || id === 2 ? new Money(id) : id }))
      .flatMap(swallowing)
      .keyBy(({ id }) => id, z.int32())
      .map(({ id }) => id);
  expect((await failureOf(() => outputOf(build, { parallelism: 8 }))).message).toContain('an instance of Money');
});

test('so does a failure after a shuffle, and no record of its batch is handled twice', async () => {
  const seen = [];
  const failOnce = (id) => {
    if (seen.push(id) === 100) throw new Error('once');
    return id;
  };
  const build = (job) =>
    numbers(job, 1)
      .flatMap(() => upTo(1000))
      .flatMap(swallowing)
      .rebalance()
      .map(failOnce);
  expect((await failureOf(() => outputOf(build))).message).toContain('once');
  expect(seen).toEqual(upTo(100));
});

test.each([
  ['text', z.string(), (i) => `ключ ${i % 7}`, 7],
  ['a tuple', z.tuple([z.int(), z.string()]), (i) => [i % 5, 'x'.repeat(i % 2)], 10],
])('the records of a key that is %s meet, in order, from every subtask', async (_, schema, keyOf, keys) => {
  const build = (job) =>
    numbers(job, 7000)
      .rebalance()
      .map((i) => i)
      .keyBy(keyOf, schema)
      .map('count', {
        state: { seen: valueState(z.object({ count: z.int(), last: z.array(z.int()) })) },
        map(i, { key, state }) {
          const { count, last } = state.seen.value() ?? { count: 0, last: [-1, -1, -1] };
          state.seen.update({ count: count + 1, last: last.with(i % 3, i) });
          return { count: count + 1, isRight: last[i % 3] < i && JSON.stringify(key) === JSON.stringify(keyOf(i)) };
        },
      });
  const output = await outputOf(build, { parallelism: 3 });
  expect(output.filter(({ isRight }) => isRight)).toHaveLength(7000);
  expect(output.filter(({ count }) => count === 7000 / keys)).toHaveLength(keys);
});

test('a record that holds its key crosses whole, whatever the text', async () => {
  const texts = ['', 'a', 'eight by', 'nine byte', 'ключ', '😀'.slice(0, 1), 'x'.repeat(40), 'y'.repeat(41)];
  const recordOf = (i) => ({ i, key: texts[i % 8], others: [texts[i % 7], { text: texts[i % 5] }] });
  const build = (job) =>
    numbers(job, 3000)
      .map(recordOf)
      .keyBy(({ key }) => key)
      .map('pass', { map: (record, { key }) => ({ ...record, key: key === record.key && key }) });
  const output = await outputOf(build, { parallelism: 3 });
  expect(output.toSorted((a, b) => a.i - b.i)).toEqual(upTo(3000).map(recordOf));
});

test('a key with no fields, and so no bytes, crosses too', async () => {
  const at = scratch();
  const build = (job) =>
    numbers(job, 5)
      .setParallelism(1)
      .keyBy(() => ({}), z.object({}))
      .reduce('sum', (a, b) => a + b);
  expect(await outputOf(build, { parallelism: 4, savepoint: at('sp') })).toEqual([0, 1, 3, 6, 10]);
  expect(await rowsOf(at('sp'), 'sum.reduced')).toMatchObject([{ key: {}, value: 10 }]);
});

test("an operator's own parallelism outranks the job's, and is passed on until a shuffle", async () => {
  const wide = (job) =>
    numbers(job, 30)
      .map((i) => i)
      .setParallelism(3);
  const placesIn = async (build) => distinct(await outputOf(build, { parallelism: 2 }));
  expect(await placesIn((job) => wide(job).map(subtaskOf))).toEqual(['0/3', '1/3', '2/3']);
  expect(await placesIn((job) => wide(job).rebalance().map(subtaskOf))).toEqual(['0/2', '1/2']);
  expect(await placesIn((job) => wide(job).keyBy(String).map(subtaskOf).setParallelism(1))).toEqual(['0/1']);
});

test('startNewChain hands an operator copies, in order and on the same subtask', async () => {
  const records = new Set();
  const build = (place) => (job) =>
    place(
      numbers(job, 600)
        .map({ map: (i, { runtime }) => [...records.add({ i, from: runtime.subtaskIndex })].at(-1) })
        .map({ map: (record, { runtime }) => [record.i, record.from - runtime.subtaskIndex, records.has(record)] }),
    );
  const run = (place) => outputOf(build(place), { parallelism: 2 });
  expect(await run((stream) => stream)).toEqual(upTo(600).map((i) => [i, 0, true]));
  expect(await run((stream) => stream.startNewChain())).toEqual(upTo(600).map((i) => [i, 0, false]));
});

test('a side output that nothing reads is named once, whatever the number of subtasks and records', async () => {
  const tag = outputTag('odd');
  const processElement = (i, ctx, out) => (i % 2 ? ctx.output(tag, i) : out.collect(i));
  const running = start((job) => numbers(job, 60).rebalance().process('split', { processElement }), { parallelism: 3 });
  await running.done;
  expect(running.output).toHaveLength(30);
  expect(running.notices).toEqual([expect.stringMatching(/Nothing reads side output "odd" of .*"split"/)]);
});
