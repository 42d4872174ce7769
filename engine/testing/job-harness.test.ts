import { testJob } from 'drey/testing';
import { expect, test } from 'vitest';
import { failureOf } from '../../core/scratch.fixture.ts';
import job from '../../starter/job.ts';

test.each([
  ['a path for the job', () => testJob('job.ts'), 'INVALID_JOB', "'job.ts'"],
  ['a job that was not awaited', () => testJob(Promise.resolve(job)), 'INVALID_JOB', 'a promise'],
  ['a path to restore', () => testJob(job, { from: 'monday' }), 'INVALID_OPTION', "'monday'"],
  ['a snapshot that was not awaited', (open) => testJob(job, { from: open.snapshot() }), 'INVALID_OPTION', 'a promise'],
  ['a record with no source', (open) => open.push({ user: 'ada' }), 'NOT_FOUND', "{ user: 'ada' }"],
])('%s is refused', async (_, slip, code, found) => {
  const open = await testJob(job);
  expect(await failureOf(() => slip(open))).toMatchObject({ code, message: expect.stringContaining(found) });
});
