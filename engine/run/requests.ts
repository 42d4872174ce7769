import type { CheckpointReport, SavepointReport, StopOptions } from './reports.ts';

/** What a run has been asked to do. It outlasts a restart. */
export interface Requests {
  stop: StopOptions | undefined;
  /** Checkpoints, and with a path savepoints, in order. */
  readonly snapshots: {
    readonly path: string | undefined;
    resolve(report: CheckpointReport | SavepointReport): void;
    reject(error: unknown): void;
  }[];
}
