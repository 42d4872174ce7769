import { setImmediate } from 'node:timers/promises';
import { failureIn } from '../engine/runtime/failure.ts';
import { invalidJob } from '../engine/runtime/graph.ts';
import { outputFailure, reportError } from './terminal.ts';

/** Fails `work` where a job's own code would otherwise crash the process, end it as if done, or print into nothing. */
export async function guardProcess<T>(jobPath: string, work: () => Promise<T>): Promise<T> {
  const mishap = new Promise<never>((_, reject) => {
    const onStray = (error: unknown) =>
      reject(failureIn(`a callback or promise of ${jobPath} that nothing awaits`, error));
    const onStall = () => {
      const hint = 'Check the promises that it awaits, or returns from open(), write(), flush() and close().';
      reject(invalidJob(`${jobPath} waits for a promise that nothing is left to settle.`, hint));
    };
    process.on('uncaughtException', onStray).on('unhandledRejection', onStray).on('beforeExit', onStall);
    process.stdout.on('error', (error) => reject(outputFailure(error)));
  });
  const onExit = () => {
    const hint = 'Throw an error to fail the job, or send the process SIGTERM to stop it.';
    reportError(invalidJob(`${jobPath} called process.exit() before the job had ended.`, hint));
    process.exitCode ||= 1;
  };
  process.on('exit', onExit);
  // One more turn lets an error from the job's last step arrive.
  const done = work().then((result) => setImmediate(result));
  return Promise.race([mishap, done]).finally(() => process.off('exit', onExit));
}
