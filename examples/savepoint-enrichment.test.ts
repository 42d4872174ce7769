import { runJob } from 'drey';
import { expect, test } from 'vitest';
import { scratch } from '../core/scratch.fixture.ts';
import { restart, start } from './examples.fixture.ts';
import job, { spendJob } from './savepoint-enrichment.ts';

test('the other job keeps a total for each customer, across a restore', async () => {
  const first = await start(spendJob);
  first.push('orders', { user: 'u1', amount: 5 }, { user: 'u2', amount: 7 });

  const second = await restart(spendJob, first);
  second.push('orders', { user: 'u1', amount: 1.5 });
  const totals = second.state('customers.reduced').map(({ key, value }) => [key, value.amount]);
  expect(Object.fromEntries(totals)).toEqual({ u1: 6.5, u2: 7 });
});

test('tickets are ranked by the savepoint that the parameter names', async () => {
  const at = scratch();
  await runJob(spendJob, { savepoint: at('spend'), checkpointDir: at('work') });

  const run = await start(job, { params: { spend: at('spend') } });
  run.push('tickets', ...['u1', 'u2', 'u9'].map((user) => ({ user, subject: 'Help' })));
  expect(run.output('print')).toEqual([
    { user: 'u1', subject: 'Help', spent: 400 + 250, priority: 'high' },
    { user: 'u2', subject: 'Help', spent: 35, priority: 'normal' },
    { user: 'u9', subject: 'Help', spent: 0, priority: 'normal' },
  ]);
  await expect(start(job, { params: { spend: at('missing') } })).rejects.toMatchObject({ code: 'NOT_FOUND' });
});
