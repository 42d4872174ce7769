import { expect, test } from 'vitest';
import { restart, start } from './examples.fixture.ts';
import job from './shop-dashboard.ts';

const MINUTE = 60_000;
const view = (shop, user, minute) => ({ shop, user, time: minute * MINUTE });

test('a visitor counts once for each shop and hour, even with a restore in the middle', async () => {
  const first = await start(job);
  first.push('views', view('toys', 'u1', 0), view('toys', 'u2', 10), view('books', 'u1', 20));

  const second = await restart(job, first);
  second.push('views', view('toys', 'u1', 60), view('toys', 'u1', 59));
  expect(second.output('print')).toEqual([]);
  await second.drain();
  expect(second.output('print').sort((a, b) => a.start - b.start || a.views - b.views)).toEqual([
    { shop: 'books', start: 0, views: 1, visitors: 1 },
    { shop: 'toys', start: 0, views: 3, visitors: 2 },
    { shop: 'toys', start: 60 * MINUTE, views: 1, visitors: 1 },
  ]);
});

test('a view for an hour that has closed is set aside', async () => {
  const run = await start(job);
  run.push('views', view('toys', 'u1', 5), view('toys', 'u1', 62), view('toys', 'u2', 59));
  expect(run.output('print')).toEqual([{ shop: 'toys', start: 0, views: 1, visitors: 1 }]);
  expect(run.output('missed')).toEqual([view('toys', 'u2', 59)]);
});
