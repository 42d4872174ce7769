import { testJob } from 'drey/testing';
import { onTestFinished } from 'vitest';

/** A harness for `job`, closed after the test. */
export async function start(job, options = {}) {
  const harness = await testJob(job, options);
  onTestFinished(() => harness.close());
  return harness;
}

/** A new harness that knows only what `harness` has in a snapshot. Its outputs begin empty. */
export async function restart(job, harness) {
  return start(job, { from: await harness.snapshot() });
}
