import { setImmediate } from 'node:timers/promises';
import type { Clock } from '../../core/time.ts';

/** How long work may keep the event loop from promises, messages and timers. */
const TURN_MS = 4;
/** For a clock that stands still. */
const MOST_STEPS = 256;
/** Even a job with nothing to do reports on itself this often. */
const LONGEST_SLEEP_MS = 1000;

export interface Work {
  /** Says whether there was anything to do. */
  step(): boolean;
  endTurn(): void;
  nextStepAt(): number;
}

/** Steps some work while there is any, and sleeps while there is none. */
export class Loop {
  private state: 'new' | 'running' | 'stopped' = 'new';
  private isWoken = false;
  private endSleep: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly work: Work,
  ) {}

  readonly wake = (): void => {
    this.isWoken = true;
    this.endSleep?.();
  };

  /** Wakes it if it has been started. */
  start(onFailure: (error: unknown) => void): void {
    this.wake();
    if (this.state !== 'new') return;
    this.state = 'running';
    this.run().catch(onFailure);
  }

  stop(): void {
    this.state = 'stopped';
    this.wake();
  }

  private async run(): Promise<void> {
    const { clock, work } = this;
    for (await setImmediate(); this.state === 'running'; ) {
      const turnEnd = clock.now() + TURN_MS;
      let worked = true;
      for (let steps = 0; worked && steps < MOST_STEPS && (steps === 0 || clock.now() < turnEnd); steps++) {
        this.isWoken = false;
        worked = work.step();
      }
      work.endTurn();
      await (worked || this.isWoken ? setImmediate() : this.sleepUntil(work.nextStepAt()));
    }
  }

  private async sleepUntil(time: number): Promise<void> {
    let cancel!: () => void;
    await new Promise<void>((resolve) => {
      this.endSleep = resolve;
      cancel = this.clock.after(Math.min(time - this.clock.now(), LONGEST_SLEEP_MS), resolve);
    });
    this.endSleep = undefined;
    cancel();
  }
}
