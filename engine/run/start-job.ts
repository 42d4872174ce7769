import { fileURLToPath } from 'node:url';
import type { JobDefinition } from '../api/job.ts';
import { lockFolder } from '../checkpoints/lock.ts';
import { serveControls } from '../control/server.ts';
import type { Host } from '../hosts/host.ts';
import { REAL_WORLD } from '../hosts/real-world.ts';
import { threads } from '../hosts/threads.ts';
import { type RunOptions, settingsOf } from './options.ts';
import type { RunSummary } from './reports.ts';
import { Run, type RunningJob, type Surroundings } from './run.ts';

/**
 * Starts a job in this process, and gives its controls. A job file runs on worker threads, one for each parallel
 * index. A definition runs on the calling thread, where its parallel indexes take turns.
 */
export function startJob(job: JobDefinition | string | URL, options: RunOptions = {}): RunningJob {
  return startIn({}, job instanceof URL ? fileURLToPath(job) : job, options);
}

/** Runs a job until its input ends or it is stopped. */
export async function runJob(job: JobDefinition | string | URL, options: RunOptions = {}): Promise<RunSummary> {
  return startJob(job, options).done;
}

/** Worker threads always have the real clock and disk. */
export function startIn(given: Partial<Surroundings>, job: JobDefinition | string, options: RunOptions): RunningJob {
  const settings = settingsOf(options);
  const isFile = typeof job === 'string';
  const memoryInUse = isFile || options.memoryLimit !== undefined ? process.memoryUsage.rss : undefined;
  const world = { ...REAL_WORLD, claim, memoryInUse, ...given };
  const host: Host | Promise<Host> = isFile
    ? threads(job, settings.memoryLimit)
    : import('../hosts/calling-thread.ts').then(({ callingThread }) => callingThread(job, world));
  return new Run(host, world, settings);
}

const claim: Surroundings['claim'] = async (folder, job, controls, notice) => {
  const unlock = await lockFolder(folder, job);
  const stopServing = await serveControls(folder, controls).catch((error) => {
    notice(`The job cannot be listed or stopped by name: ${error.message}`);
    return undefined;
  });
  return async () => {
    stopServing?.();
    await unlock();
  };
};
