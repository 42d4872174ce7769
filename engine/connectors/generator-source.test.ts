import { generatorSource, z } from 'drey';
import { expect, onTestFinished, test, vi } from 'vitest';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';
import { collect } from './connectors.fixture.ts';

test('each split counts from 0, and undefined is skipped', async () => {
  const generate = (i, split) => (i === 1 ? undefined : `${split}:${i}`);
  const records = await collect(generatorSource({ count: 3, splits: 2, generate }));
  expect(records.sort()).toEqual(['0:0', '0:2', '1:0', '1:2']);
});

test('a count of 0 ends at once', async () => {
  expect(await collect(generatorSource({ count: 0, generate: (i) => i }))).toEqual([]);
});

test('a record that does not fit the schema is refused by its field', async () => {
  const source = generatorSource({ count: 5, schema: z.object({ n: z.int32() }), generate: (i) => ({ n: i / 2 }) });
  const error = await failureOf(() => collect(source));
  expect(error).toMatchObject({ code: 'BAD_VALUE', message: expect.stringMatching(/"n".*0\.5/) });
});

test('an endless generator that is stopped goes on where each split was', async () => {
  const savepoint = scratch()('saved');
  const stop = new AbortController();
  const generate = (i, split) => {
    if (i === 3000) stop.abort();
    return 2 * i + split;
  };
  const endless = generatorSource({ count: Infinity, splits: 2, generate });
  const before = await collect(endless, { savepoint, signal: stop.signal });
  const count = before.length + 10;
  const after = await collect(generatorSource({ count, splits: 2, generate }), { from: savepoint });
  const all = Float64Array.from(before.concat(after)).sort();
  expect([all.length, all.every((value, index) => value === index)]).toEqual([2 * count, true]);
});

test('the rate is for all splits together', async () => {
  let now = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const source = generatorSource({ count: Infinity, splits: 4, ratePerSecond: 4000, generate: (i) => i });
  const reader = await source.open('0', undefined, { signal: new AbortController().signal });
  const positionAt = (time) => {
    now = time;
    return reader.read(4096).position.next;
  };
  // A long pause is not made up for.
  expect([0, 50, 100, 60_000].map(positionAt)).toEqual([1, 51, 101, 202]);
});

test('a job can be stopped while its generator waits for the next record', async () => {
  const stop = new AbortController();
  const generate = (i) => {
    setImmediate(() => stop.abort());
    return i;
  };
  const source = generatorSource({ count: 5, ratePerSecond: 0.001, generate });
  expect(await collect(source, { signal: stop.signal, drain: true })).toEqual([0]);
});

test.each([{ count: -1 }, { count: '5' }, { splits: 0 }, { ratePerSecond: 0 }])('%j is refused', async (options) => {
  const error = await failureOf(() => collect(generatorSource({ count: 1, generate: (i) => i, ...options })));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(Object.keys(options)[0]) });
});
