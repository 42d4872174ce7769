import type { Duration } from '../../core/time.ts';
import type { RichFunction } from './functions.ts';
import type { ErrorHandling } from './output-tag.ts';
import type { StoredAs } from './windows.ts';

export interface AsyncContext {
  /** Aborted when the call times out, or the job stops. */
  readonly signal: AbortSignal;
  /** Counted from 1. */
  readonly attempt: number;
}

export type AsyncFunction<In, Out> = (value: In, ctx: AsyncContext) => Out | PromiseLike<Out>;

export interface RichAsyncFunction<In, Out> extends RichFunction, ErrorHandling<In> {
  map: AsyncFunction<In, Out>;
}

export interface RetryOptions {
  /** How many calls a record gets in all. */
  readonly attempts: number;
  /** The pause after the first failure; each later one is twice as long. The default is 100 ms. */
  readonly delay?: Duration;
  /** The default is 30 s. */
  readonly maxDelay?: Duration;
  /** Whether an error is worth another call. By default all are. A timeout is an error named `TimeoutError`. */
  when?(error: unknown): boolean;
}

export interface AsyncOptions<In> extends ErrorHandling<In>, StoredAs<In> {
  /** Whether results keep the order of their records. The default is true. */
  readonly ordered?: boolean;
  /** How many records may be under way at once. The default is 100. */
  readonly capacity?: number;
  /** For each call. The default is a minute. */
  readonly timeout?: Duration;
  readonly retry?: RetryOptions;
}
