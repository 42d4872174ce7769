import { failureIn } from '../engine/runtime/failure.ts';
import { invalidJob } from '../engine/runtime/graph.ts';

/** Fails `work` where a job's own code would otherwise end the process: by a stray error, or by a promise that can never settle. */
export function guardProcess<T>(jobPath: string, work: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    process.on('uncaughtException', (error) =>
      reject(failureIn(`a callback or promise of ${jobPath} that nothing awaits`, error)),
    );
    process.on('beforeExit', () =>
      reject(
        invalidJob(
          `${jobPath} waits for a promise that nothing is left to settle.`,
          'Check the promises that its open(), write(), flush() and close() return.',
        ),
      ),
    );
    work().then(resolve, reject);
  });
}
