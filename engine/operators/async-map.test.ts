import { setImmediate } from 'node:timers/promises';
import { defineJob, generatorSource, outputTag, runJob, tumbling, z } from 'drey';
import { testStream } from 'drey/testing';
import { expect, test } from 'vitest';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';

/** A service whose calls the test answers. */
async function open(options, harnessOptions, then = (stream) => stream) {
  const calls = [];
  const call = (value, { signal, attempt }) =>
    new Promise((resolve, reject) => calls.push({ value, signal, attempt, resolve, reject }));
  const harness = await testStream((input) => then(input.mapAsync('look', call, options)), harnessOptions);
  const answer = async (...values) => {
    for (const value of values) {
      calls.findLast((each) => each.value === value).resolve(`${value}!`);
      await harness.settle();
    }
  };
  return { harness, calls, answer };
}

test.each([
  [true, ['a!', 'b!', 'c!']],
  [false, ['c!', 'a!', 'b!']],
])('with ordered: %s, results come as %j', async (ordered, expected) => {
  const { harness, answer } = await open({ ordered });
  for (const value of 'abc') harness.push(value);
  await answer('c', 'a', 'b');
  expect(harness.output()).toEqual(expected);
});

test.each([true, false])('a watermark never overtakes a record (ordered: %s)', async (ordered) => {
  const joined = (stream) => stream.windowAll(tumbling(10)).reduce('all', (a, b) => a + b);
  const { harness, answer } = await open({ ordered }, {}, joined);
  harness.push('a', 1);
  harness.watermark(50);
  harness.push('b', 60);
  await answer('b');
  expect(harness.output()).toEqual([]);
  await answer('a');
  expect([harness.output(), harness.lateRecords()]).toEqual([['a!'], []]);
});

test('no more calls than the capacity are under way, and the source waits', async () => {
  let [running, most, read, lead, written] = [0, 0, 0, 0, 0];
  const job = defineJob('bounded', (job) => {
    const call = async () => {
      most = Math.max(most, ++running);
      await setImmediate();
      return running--;
    };
    job
      .source('in', generatorSource({ count: 10_000, generate: () => (lead = Math.max(lead, ++read - written)) }))
      .mapAsync('look', call, { capacity: 70 })
      .sink('out', { write: () => void written++ });
  });
  await runJob(job, { checkpointDir: scratch()() });
  expect([most, written]).toEqual([70, 10_000]);
  expect(lead).toBeLessThan(2000);
});

test('a call that times out is aborted and made again, after pauses that double', async () => {
  const { harness, calls, answer } = await open({ timeout: 50, retry: { attempts: 3, delay: 100 } });
  harness.push('a');
  const callsAt = (time) => harness.setClock(time) ?? calls.length;
  expect([149, 150, 399, 400].map(callsAt)).toEqual([1, 2, 2, 3]);
  expect(calls.map(({ signal, attempt }) => [signal.aborted, attempt])).toEqual([
    [true, 1],
    [true, 2],
    [false, 3],
  ]);
  calls[0].resolve('too late');
  await answer('a');
  expect(harness.output()).toEqual(['a!']);
});

test('the last failure fails the job, or goes to onError', async () => {
  const failing = await open({ timeout: 50 });
  failing.harness.push('a');
  expect((await failureOf(() => failing.harness.setClock(50))).message).toContain(
    "the call for 'a' gave no result in 50ms",
  );

  const onError = outputTag('failed');
  const { harness, calls } = await open({ onError, retry: { attempts: 9, when: (error) => error.message !== 'gone' } });
  harness.push('a', 7);
  calls[0].reject(new Error('gone'));
  await harness.settle();
  expect(harness.sideOutput(onError)).toMatchObject([{ record: 'a', timestamp: 7, error: { message: 'gone' } }]);
});

test('records in flight survive a snapshot with their timestamps, and closing aborts their calls', async () => {
  const before = await open({ ordered: false, capacity: 2, schema: z.string() });
  for (const [index, value] of [...'abcd'].entries()) before.harness.push(value, index);
  await before.answer('b');
  const after = await open({ schema: z.string() }, { from: await before.harness.snapshot() });
  await before.harness.close();
  await after.answer('d', 'c', 'a');
  expect(after.harness.emitted()).toEqual([
    { value: 'a!', timestamp: 0 },
    { value: 'c!', timestamp: 2 },
    { value: 'd!', timestamp: 3 },
  ]);
  expect(before.calls.map(({ signal }) => signal.aborted)).toEqual([true, false, true]);
});
