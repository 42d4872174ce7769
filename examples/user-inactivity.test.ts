import { expect, test } from 'vitest';
import { restart, start } from './examples.fixture.ts';
import job from './user-inactivity.ts';

const MINUTE = 60_000;
const actions = (user, ...minutes) => minutes.map((minute) => ({ user, time: minute * MINUTE }));

test('a user is reported 30 minutes after their latest action, by a timer that survives a restore', async () => {
  const first = await start(job);
  first.push('actions', ...actions('u1', 0, 20, 17));
  expect(first.timers()).toEqual([{ key: 'u1', domain: 'event', timestamp: 50 * MINUTE }]);

  const second = await restart(job, first);
  second.watermark('actions', 50 * MINUTE - 1);
  expect(second.output('print')).toEqual([]);
  second.watermark('actions', 50 * MINUTE);
  expect(second.output('print')).toEqual([{ user: 'u1', lastSeen: 20 * MINUTE, actions: 3 }]);
  expect(second.state('visit')).toEqual([]);
});

test('a user who is back before the timer has fired is reported once for each visit', async () => {
  const run = await start(job);
  run.push('actions', ...actions('u1', 0, 31, 32));
  await run.drain();
  expect(run.output('print')).toEqual([
    { user: 'u1', lastSeen: 0, actions: 1 },
    { user: 'u1', lastSeen: 32 * MINUTE, actions: 2 },
  ]);
});
