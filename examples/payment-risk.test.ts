import { expect, test } from 'vitest';
import { restart, start } from './examples.fixture.ts';
import job from './payment-risk.ts';

const HOUR = 3_600_000;
const pay = (time, amount, country = 'DE') => ({ account: 'a1', amount, country, time });
const verdicts = (run) => run.output('print').map(({ payment, score, log }) => [payment.time, score, log]);

test('the score and the log grow with each hit, across a restore', async () => {
  const first = await start(job);
  first.push('payments', pay(0, 10), pay(HOUR, 50), pay(2 * HOUR, 151));
  expect(verdicts(first)).toEqual([[2 * HOUR, 40, ['large']]]);

  const second = await restart(job, first);
  second.push('payments', pay(2 * HOUR + 1, 10), pay(2 * HOUR + 2, 10, 'FR'));
  expect(verdicts(second)).toEqual([[2 * HOUR + 2, 40 + 25 + 20, ['large', 'new country', 'rapid']]]);
});

test.each([
  { between: 9, hits: 1 },
  { between: 10, hits: 2 },
])('only ten payments are remembered: back in a country after $between others', async ({ between, hits }) => {
  const run = await start(job);
  const countries = ['FR', ...Array(between).fill('DE'), 'FR'];
  run.push('payments', ...countries.map((country, i) => pay(i * HOUR, 10, country)));
  expect(run.output('print')).toHaveLength(hits);
  expect(run.state('recent')).toHaveLength(10);
});

test('a hit leaves the log after 30 days, and stays in the score', async () => {
  const run = await start(job);
  run.push('payments', pay(0, 10), pay(HOUR, 100), pay(10 * HOUR, 10, 'FR'));
  run.watermark('payments', (30 * 24 + 5) * HOUR);
  run.push('payments', pay((30 * 24 + 6) * HOUR, 10, 'ES'));
  expect(verdicts(run).at(-1).slice(1)).toEqual([40 + 25 + 25, ['new country', 'new country']]);
});
