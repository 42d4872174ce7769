import type { Clock } from '../../core/time.ts';
import type { Metric } from '../metrics/metric-group.ts';
import type { Pipeline } from './pipeline.ts';
import { describeHold, type SourceStatus } from './sources.ts';

/** How long a job's time may stand still before the user is told why. */
const STILL_AFTER_MS = 30_000;
const METRICS_EVERY_MS = 10_000;

export interface RunProgress {
  readonly phase: 'restoring' | 'running' | 'saving';
  /** Records read while running, and otherwise rows of state. */
  readonly count: number;
  /** While running: what each source is doing, and in a sentence what holds time back. */
  status?(): { readonly sources: readonly SourceStatus[]; readonly summary: string };
}

export interface Listeners {
  readonly onProgress?: (progress: RunProgress) => void;
  /** Hears all metrics every ten seconds, and at the end. */
  readonly onMetrics?: (metrics: readonly Metric[]) => void;
  /** Hears what is worth knowing but is no error. The default prints it to stderr. */
  readonly onNotice?: (message: string) => void;
}

/** Tells the listeners how a running job is going. */
export class Monitor {
  private checkAt: number;
  private metricsAt: number;
  private hold: string | undefined;
  private toldHold: string | undefined;

  constructor(
    private readonly pipeline: Pipeline,
    private readonly clock: Clock,
    private readonly listeners: Listeners,
  ) {
    this.checkAt = clock.now();
    this.metricsAt = clock.now() + METRICS_EVERY_MS;
  }

  readonly report = (): void => {
    const { onProgress, onMetrics } = this.listeners;
    const now = this.clock.now();
    onProgress?.({ phase: 'running', count: this.pipeline.sources.recordsRead, status: this.status });
    if (now >= this.checkAt) this.checkHold(now);
    if (now < this.metricsAt) return;
    onMetrics?.(this.pipeline.metrics());
    this.metricsAt = this.clock.now() + METRICS_EVERY_MS;
  };

  private readonly status = () => {
    const sources = this.pipeline.sources.status();
    return { sources, summary: describeHold(sources) };
  };

  /** The sentence names the watermark, so time has stood still if it is the same as at the last check. */
  private checkHold(now: number): void {
    const { sources, summary } = this.status();
    const isHeld = sources.some(({ state, heldBy }) => heldBy || state === 'waiting' || state === 'idle');
    if (isHeld && summary === this.hold && summary !== this.toldHold) {
      this.listeners.onNotice?.(`Time has stood still for ${STILL_AFTER_MS / 1000} s. ${(this.toldHold = summary)}`);
    }
    this.hold = summary;
    this.checkAt = now + STILL_AFTER_MS;
  }
}
