import { expect, test } from 'vitest';
import { restart, start } from './examples.fixture.ts';
import job from './temperature-jumps.ts';

const readings = (sensor, ...values) => values.map((celsius) => ({ sensor, celsius }));

test("compares a reading with the same sensor's last, across a restore", async () => {
  const first = await start(job);
  first.push('readings', ...readings('s1', 0, 10.5, 20.5), ...readings('s2', 90));
  expect(first.output('print')).toEqual([{ sensor: 's1', from: 0, to: 10.5 }]);

  const second = await restart(job, first);
  second.push('readings', ...readings('s1', 21), ...readings('s2', 70));
  expect(second.output('print')).toEqual([{ sensor: 's2', from: 90, to: 70 }]);
});

test('the threshold is a parameter', async () => {
  const run = await start(job, { params: { threshold: '2' } });
  run.push('readings', ...readings('s1', 5, 7, 10));
  expect(run.output('print')).toEqual([{ sensor: 's1', from: 7, to: 10 }]);
});
