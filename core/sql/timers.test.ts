import { expect, test } from 'vitest';
import { testFunction } from '../../testing.ts';

test('a query gives each timer with its key, domain and time', async () => {
  const processElement = (_, { timers }) => {
    for (const time of [10, 20]) timers.registerEventTimeTimer(time);
    timers.registerProcessingTimeTimer(30);
  };
  const harness = await testFunction({ processElement, onTimer() {} }, { keyBy: (key) => key });
  harness.push('a', 0);
  const savepoint = await harness.snapshot();
  const rows = await savepoint.query('SELECT key, domain, timestamp FROM _timers ORDER BY timestamp');
  await savepoint.close();
  expect(rows).toEqual([
    { key: 'a', domain: 'event', timestamp: new Date(10) },
    { key: 'a', domain: 'event', timestamp: new Date(20) },
    { key: 'a', domain: 'processing', timestamp: new Date(30) },
  ]);
});
