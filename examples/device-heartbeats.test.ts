import { expect, test } from 'vitest';
import job, { lowBattery } from './device-heartbeats.ts';
import { restart, start } from './examples.fixture.ts';

const beat = (device, second, battery = 80) => ({ device, time: second * 1000, battery });

test('a device is offline 30 seconds after its last beat, but not because the input has ended', async () => {
  const first = await start(job);
  first.push('heartbeats', beat('d1', 0), beat('d2', 5), beat('d1', 20));

  const second = await restart(job, first);
  second.push('heartbeats', beat('d1', 40), beat('d2', 45));
  await second.drain();
  expect(second.output('print')).toEqual([
    { device: 'd2', status: 'offline', time: 35_000 },
    { device: 'd2', status: 'online', time: 45_000 },
  ]);
});

test('a low battery goes to the side output once, until it has been charged', async () => {
  const first = await start(job);
  first.push('heartbeats', beat('d1', 0, 20), beat('d1', 1, 19));
  expect(first.sideOutput(lowBattery)).toEqual([{ device: 'd1', battery: 19 }]);
  expect(first.output('print')).toEqual([{ device: 'd1', status: 'online', time: 0 }]);

  const second = await restart(job, first);
  second.push('heartbeats', beat('d1', 2, 18), beat('d1', 3, 100), beat('d1', 4, 5));
  expect(second.output('maintenance')).toEqual([{ device: 'd1', battery: 5 }]);
});
