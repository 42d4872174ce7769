import { setImmediate } from 'node:timers/promises';
import type { Clock } from '../../core/time.ts';
import type { Pipeline } from './pipeline.ts';

/** How long the job may keep the event loop from promises, signals and timers. */
const TURN_MS = 4;
/** Even a job with nothing to do reports on itself this often. */
const LONGEST_SLEEP_MS = 1000;

/** Drives a pipeline on the calling thread: steps it while it has work, and sleeps while it has none. */
export class LocalHost {
  private isWoken = false;
  private endSleep: (() => void) | undefined;

  constructor(private readonly clock: Clock) {}

  readonly wake = (): void => {
    this.isWoken = true;
    this.endSleep?.();
  };

  /** Runs until the input has ended or `signal` asks to stop, and says which it was. */
  async drive(
    pipeline: Pipeline,
    drains: boolean,
    signal: AbortSignal | undefined,
    onTurn: () => void,
  ): Promise<'ended' | 'stopped'> {
    signal?.addEventListener('abort', this.wake);
    try {
      while (!signal?.aborted) {
        const turnEnd = performance.now() + TURN_MS;
        let worked: boolean;
        do {
          this.isWoken = false;
          worked = pipeline.step(drains);
          if (pipeline.isFinished) return 'ended';
        } while (worked && performance.now() < turnEnd);
        onTurn();
        await (worked || this.isWoken ? setImmediate() : this.sleepUntil(pipeline.nextStepAt()));
      }
      return 'stopped';
    } finally {
      signal?.removeEventListener('abort', this.wake);
    }
  }

  private async sleepUntil(time: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.endSleep = resolve;
      timer = setTimeout(resolve, Math.min(Math.max(0, time - this.clock.now()), LONGEST_SLEEP_MS));
    });
    this.endSleep = undefined;
    clearTimeout(timer);
  }
}
