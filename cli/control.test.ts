import { once } from 'node:events';
import { expect, test } from 'vitest';
import { rowsOf } from '../core/savepoint/jobs.fixture.ts';
import { COUNTER, ENDLESS, expectFailure, project } from './run.fixture.ts';

test('a running job is listed, saved and stopped by name', async () => {
  const { start, drey, at, output } = project(COUNTER);
  const child = await start(...ENDLESS);
  expect(drey('savepoint', 'counter', 'first').stderr).toMatch(/^Saved \d+ rows .* to first. Job "counter" goes on/);
  expect(drey('list').stdout).toMatch(
    /^job +state +records +a second +watermark +last checkpoint\n.*\ncounter +running +[\d,]+ +[\d,]+ +19\S+ +1, .* ago\n\ncounter: Event time is held/,
  );
  expect(JSON.parse(drey('list', '--json').stdout)).toMatchObject([{ job: 'counter', pid: child.pid, workers: 1 }]);

  const { status, stderr } = drey('stop', 'counter', '--savepoint', 'last');
  expect(stderr).toMatch(/^Job "counter" was stopped after .*\nSaved .* to last in .*\nIt resumes from /);
  expect([status, await once(child, 'exit'), output()]).toEqual([0, [0, null], []]);
  const [[first], [last]] = await Promise.all(['first', 'last'].map((name) => rowsOf(at(name), 'counter.seen')));
  expect(last.value).toBeGreaterThan(first.value);
  expect(drey('list').stdout).toMatch(/counter +stopped +2, /);
});

test('stop --drain fires the timers, and leaves nothing to resume', async () => {
  const { start, drey, output } = project(COUNTER);
  await start(...ENDLESS);
  const { stderr } = drey('stop', 'counter', '--drain');
  expect(stderr).toContain(`after ${output()[0].toLocaleString('en')} records`);
  expect(drey('list')).toEqual({ status: 0, stdout: '', stderr: expect.stringMatching(/^No job is running/) });
  expect(drey('list', '--json').stdout).toBe('[]\n');
});

test.each([[['stop', 'absent']], [['savepoint', 'absent', 'saved']]])('%j says that there is no such job', (args) => {
  expectFailure(project('').drey(...args), 'No job "absent" is running');
});
