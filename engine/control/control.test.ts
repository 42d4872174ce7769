import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { controlJob, listJobs } from 'drey';
import { describe, expect, test } from 'vitest';
import { rowsOf } from '../../core/savepoint/jobs.fixture.ts';
import { failureOf } from '../../core/scratch.fixture.ts';
import { counter } from '../run/counter.fixture.ts';

describe.each([
  ["startJob's controls", (running) => running],
  ['controlJob', () => controlJob('counter')],
])('%s', (_, controlsOf) => {
  test('report, checkpoint, save and stop', async () => {
    const { start, feed, at, output } = counter();
    const controls = controlsOf(start({ parallelism: 2 }));
    await feed('ab');
    const checkpoint = await controls.checkpoint();
    expect(output()).toBe('a1 b1');
    expect(await controls.status()).toMatchObject({ state: 'running', workers: 2, lastCheckpoint: checkpoint });
    await controls.savepoint(at('first'));
    await feed('c');
    expect(await controls.stop({ savepoint: at('last') })).toMatchObject({ stopped: true, recordsRead: 3 });
    expect(await rowsOf(at('first'), 'count.seen')).toHaveLength(2);
    expect(await rowsOf(at('last'), 'count.seen')).toHaveLength(3);
    for (const ask of [() => controls.status(), () => controls.checkpoint(), () => controls.savepoint(at('late'))]) {
      expect((await failureOf(ask)).code).toBe('NOT_RUNNING');
    }
  });

  test('leave the job running when a savepoint is refused', async () => {
    const { start, feed, at } = counter();
    const controls = controlsOf(start());
    await feed('a');
    expect((await failureOf(() => controls.savepoint(at()))).code).toBe('OUTPUT_CONFLICT');
    expect((await failureOf(() => controls.stop({ savepoint: at() }))).code).toBe('OUTPUT_CONFLICT');
    const both = await Promise.allSettled([controls.savepoint(at('one')), controls.savepoint(at('one'))]);
    expect(both.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    await feed('a');
    expect(await controls.stop()).toMatchObject({ restarts: 0, recordsRead: 2 });
  });
});

test('a job in a deep folder is reached, through a folder that only its owner can enter', async () => {
  const { start, feed, at } = counter();
  const options = { checkpointDir: at('deep'.repeat(30), 'er'.repeat(60)) };
  start(options);
  await feed('a');
  expect(statSync(join(options.checkpointDir, 'counter/control')).mode & 0o777).toBe(0o700);
  expect(await listJobs(options)).toMatchObject([{ job: 'counter', state: 'running' }]);
  expect((await controlJob('counter', options).stop()).stopped).toBe(true);
});

test('the list shows a job that can be resumed or is damaged, and skips what is no job', async () => {
  const { run, folder } = counter();
  writeFileSync(join(folder, '../notes.txt'), '');
  expect(await listJobs()).toEqual([]);
  const { checkpoint } = await run('a');
  expect(await listJobs()).toMatchObject([{ state: 'stopped', lastCheckpoint: { path: checkpoint.path } }]);
  writeFileSync(checkpoint.path, 'junk');
  expect(await listJobs()).toMatchObject([{ state: 'unknown', summary: expect.stringContaining(checkpoint.path) }]);
});

test('a second copy in the same process is refused, and leaves the first its lock and its controls', async () => {
  const { start, feed } = counter();
  start();
  await feed('a');
  for (const _ of [1, 2]) expect((await failureOf(() => start().done)).code).toBe('ALREADY_RUNNING');
  expect((await controlJob('counter').stop()).recordsRead).toBe(1);
});
