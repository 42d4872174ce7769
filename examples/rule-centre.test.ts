import { expect, test } from 'vitest';
import { restart, start } from './examples.fixture.ts';
import job from './rule-centre.ts';

const put = (id, field, above) => ({ kind: 'put', id, rule: { field, above } });
const order = (user, amount) => ({ kind: 'order', user, amount });
const broken = (run) => run.output('print').map((verdict) => verdict.broken);

test('an order meets the rules as they stand', async () => {
  const run = await start(job);
  run.push('events', order('u1', 20), put('r', 'amount', 10), order('u1', 20), order('u2', 20));
  run.push('events', put('r', 'amount', 20), order('u1', 20), order('u1', 21));
  run.push('events', { kind: 'delete', id: 'r' }, { kind: 'delete', id: 'never-there' }, order('u1', 21));
  expect(broken(run)).toEqual([[], ['r'], ['r'], [], ['r'], []]);
});

test('rules, deletions and what each user has spent survive a restore', async () => {
  const first = await start(job);
  first.push('events', put('total', 'spent', 100), put('any', 'amount', 0), order('u1', 60));
  first.push('events', { kind: 'delete', id: 'any' });

  const second = await restart(job, first);
  second.push('events', order('u1', 60), order('u2', 60));
  expect(broken(second)).toEqual([['total'], []]);
});
