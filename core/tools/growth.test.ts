// State that grows without end, and how the tools point at it.
import { expect, test } from 'vitest';
import { defineJob, generatorSource, listState, runJob, tumbling, unionListState, valueState, z } from '../../index.ts';
import { testJob } from '../../testing.ts';
import { diff, size } from '../../toolkit.ts';
import { folders, unread, upTo } from './tools.fixture.ts';

test('union state that is never pruned goes from 16 to 64 rows, and is listed first', async () => {
  const job = defineJob('test', { parallelism: 4 }, (job) => {
    job.source('in', generatorSource({ count: 1, splits: 4, generate: (_, split) => split })).process('op', {
      state: { seen: unionListState(z.int32()) },
      processElement: (split, ctx) => ctx.state.seen.add(split),
    });
  });
  const [next, paths] = [folders(), []];
  for (const savepoint of [next(), next(), next()]) {
    await runJob(job, { from: paths.at(-1), savepoint });
    paths.push(savepoint);
  }
  expect((await diff(paths[1], paths[2])).states[0]).toMatchObject({
    table: 'op.seen',
    before: { rows: 16 },
    after: { rows: 64 },
  });
});

test('a list that gains an element between checkpoints is ranked first, with its length', async () => {
  const job = defineJob('test', (job) => {
    job
      .source('in', unread())
      .keyBy(() => 'a')
      .process('op', {
        state: { last: valueState(z.int32()), all: listState(z.int32()) },
        processElement: (n, { state }) => void [state.last.update(n), state.all.add(n)],
      });
  });
  const harness = await testJob(job);
  for (const n of upTo(50)) {
    harness.push('in', n);
    await harness.snapshot();
  }
  const [first] = (await size(await harness.snapshot())).states;
  expect(first).toMatchObject({ table: 'op.all', rows: 50, heaviestKeys: [{ key: 'a', rows: 50 }] });
});

test('once windows have closed, what is left is a total that has no TTL', async () => {
  const job = defineJob('test', (job) => {
    const keyed = job.source('in', unread(), { watermarks: { timestamp: (n) => n } }).keyBy((n) => `key ${n % 3}`);
    keyed
      .window(tumbling('1m'))
      .aggregate('minutes', { accumulator: z.int32(), create: () => 0, add: (count) => count + 1 });
    keyed.process('op', {
      state: { total: valueState(z.int32()) },
      processElement: (n, { state }) => state.total.update(n),
    });
  });
  const harness = await testJob(job);
  const holding = async () =>
    (await size(await harness.snapshot())).states.filter(({ table, rows }) => rows > 0 && !table.startsWith('in.'));
  harness.push('in', 1, 2, 3);
  expect((await holding()).map(({ table }) => table.split('.')[0])).toContain('minutes');
  harness.watermark('in', 60_000);
  expect(await holding()).toMatchObject([{ table: 'op.total', rows: 3, ttl: undefined }]);
});
