import type { MetricGroup } from '../metrics/metric-group.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** Each method takes what `console.log` does. */
export type Logger = Readonly<Record<LogLevel, (...parts: unknown[]) => void>>;

export interface LogLine {
  readonly time: Date;
  readonly level: LogLevel;
  readonly job: string;
  readonly operator: string;
  readonly subtask: number;
  readonly message: string;
}

/** A file as it was when the job started. */
export interface CachedFile {
  readonly path: string;
  bytes(): Uint8Array;
  /** Decoded as UTF-8. */
  text(): string;
}

declare const content: unique symbol;

/** Names a value that is loaded once, before any function opens. */
export interface BroadcastVariable<T> {
  readonly name: string;
  readonly [content]?: T;
}

/** What a function can know about where it runs. */
export interface RuntimeContext {
  readonly jobName: string;
  /** The operator's uid. */
  readonly taskName: string;
  readonly subtaskIndex: number;
  readonly parallelism: number;
  /** Counted from 0. */
  readonly attempt: number;
  /** The same as `job.params`, which has their type. */
  readonly params: unknown;
  readonly logger: Logger;
  readonly metrics: MetricGroup;
  /** A file that `job.cacheFile` registered. */
  cachedFile(name: string): CachedFile;
  /** The frozen value of what `job.broadcastVariable` registered. */
  broadcastVariable<T = unknown>(variable: BroadcastVariable<T> | string): T;
}
