// Run it with "node --test". It is JavaScript because Node 20 reads no TypeScript; loadJob compiles the job.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadJob } from 'drey';
import { testJob } from 'drey/testing';

const job = await loadJob(`${import.meta.dirname}/job.ts`);

test('each customer has a total of their own', async () => {
  const harness = await testJob(job);
  harness.push('orders', { user: 'ada', amount: 30 }, { user: 'bob', amount: 5 }, { user: 'ada', amount: 8 });
  assert.deepEqual(harness.output('print'), ['ada has spent 30', 'bob has spent 5', 'ada has spent 38']);
});

test('the totals survive a restart', async () => {
  const before = await testJob(job);
  before.push('orders', { user: 'ada', amount: 30 });

  const after = await testJob(job, { from: await before.snapshot() });
  after.push('orders', { user: 'ada', amount: 8 });
  assert.deepEqual(after.state('customers.totals')[0].value, { orders: 2, spent: 38 });
});
