import { expect, test } from 'vitest';
import { restart, start } from './examples.fixture.ts';
import job from './hot-keys.ts';

/** The look-up waits on a real timer, and the pause before a retry on the harness's clock. */
async function untilAnswered(run, count) {
  const answered = async () => {
    run.advanceClock(1);
    await run.settle();
    return run.output('print').length;
  };
  await expect.poll(answered, { interval: 1, timeout: 60_000 }).toBe(count);
}

test('a hot product is answered at once, and the others in order, after a retry if need be', async () => {
  const run = await start(job);
  run.push('hot-products', ['p1', 'hot kettle']);
  run.push('sales', { id: 1, product: 'p4' }, { id: 2, product: 'p2' }, { id: 3, product: 'p1' });
  expect(run.output('print')).toEqual([{ id: 3, product: 'p1', name: 'hot kettle', from: 'broadcast' }]);

  await untilAnswered(run, 3);
  expect(run.output('print').slice(1)).toEqual([
    { id: 1, product: 'p4', name: 'nutcracker', from: 'look-up' },
    { id: 2, product: 'p2', name: 'toaster', from: 'look-up' },
  ]);
});

test('the hot products and a look-up that is under way survive a restore', async () => {
  const first = await start(job);
  first.push('hot-products', ['p1', 'hot kettle']);
  first.push('sales', { id: 1, product: 'p3' });

  const second = await restart(job, first);
  second.push('sales', { id: 2, product: 'p1' });
  await untilAnswered(second, 2);
  expect(second.output('print').sort((a, b) => a.id - b.id)).toEqual([
    { id: 1, product: 'p3', name: 'egg timer', from: 'look-up' },
    { id: 2, product: 'p1', name: 'hot kettle', from: 'broadcast' },
  ]);
});
