import { show } from '../../core/errors.ts';
import { copyAny } from '../../core/schema/copy.ts';
import { backOff, formatDuration, toMillis } from '../../core/time.ts';
import type { AsyncContext, AsyncFunction, AsyncOptions } from '../api/async.ts';
import type { Counter } from '../metrics/instruments.ts';
import { checkOptions, invalidJob } from '../runtime/graph.ts';
import type { OperatorEnvironment } from '../runtime/operator.ts';

export interface CallPolicy {
  readonly timeout: number;
  /** How long to wait after this many attempts, the last of which gave `error`; undefined to give up. */
  pauseAfter(attempts: number, error: unknown): number | undefined;
}

export function callPolicy({
  timeout = '1m',
  retry = { attempts: 1 },
}: Pick<AsyncOptions<never>, 'timeout' | 'retry'>): CallPolicy {
  if (!(Number.isSafeInteger(retry?.attempts) || retry?.attempts === Infinity) || retry.attempts < 1) {
    throw invalidJob(
      `The retry option of mapAsync is ${show(retry)}.`,
      "Write retry: { attempts: 3, delay: '100ms' }.",
    );
  }
  checkOptions('retry', retry, ['attempts', 'delay', 'maxDelay', 'when']);
  const delay = toMillis(retry.delay ?? 100, 'retry.delay');
  const maxDelay = toMillis(retry.maxDelay ?? Math.max(delay, 30_000), 'retry.maxDelay');
  return {
    timeout: toMillis(timeout, 'The timeout of mapAsync', 1),
    pauseAfter: (attempts, error) =>
      attempts < retry.attempts && (retry.when?.(error) ?? true) ? backOff(attempts, delay, maxDelay) : undefined,
  };
}

export interface Call {
  readonly record: unknown;
  attempts: number;
  outcome: { readonly value: unknown } | { readonly error: unknown } | undefined;
}

class Attempt implements AsyncContext {
  #controller: AbortController | undefined;

  constructor(
    readonly attempt: number,
    readonly deadline: number,
  ) {}

  /** Made only if it is asked for, as it costs more than all else that is done for a record. */
  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  abort(reason: unknown): void {
    (this.#controller ??= new AbortController()).abort(reason);
  }
}

/** Makes calls, times them out and repeats them, by the run's clock. */
export class Calls<Each extends Call> {
  /** In order of start, and so of deadline. */
  private readonly running = new Map<Each, Attempt>();
  /** With the time of each one's next attempt. */
  private readonly pausing = new Map<Each, number>();
  private nextRetryAt = Infinity;
  private settled: Each[] = [];
  private readonly retries: Counter;

  constructor(
    private readonly map: AsyncFunction<unknown, unknown>,
    private readonly policy: CallPolicy,
    private readonly environment: OperatorEnvironment,
  ) {
    this.retries = environment.metrics.counter('retries');
  }

  start(call: Each): void {
    const attempt = new Attempt(++call.attempts, this.environment.clock.now() + this.policy.timeout);
    this.running.set(call, attempt);
    const finish = (outcome: NonNullable<Call['outcome']>) => {
      if (this.running.get(call) !== attempt) return; // it has timed out
      this.finish(call, outcome);
      this.environment.wake();
    };
    // A result is copied as it comes, since it may be shared, as one from a cache is.
    new Promise((resolve) => resolve(this.map(call.record, attempt))).then(copyAny).then(
      (value) => finish({ value }),
      (error) => finish({ error }),
    );
  }

  /** Does what is due, and gives the calls that have got their outcome since it was last asked. */
  takeSettled(): readonly Each[] {
    const now = this.environment.clock.now();
    for (const [call, attempt] of this.running) {
      if (attempt.deadline > now) break;
      const message = `the call for ${show(call.record)} gave no result in ${formatDuration(this.policy.timeout)}`;
      const error = new DOMException(message, 'TimeoutError');
      this.finish(call, { error });
      attempt.abort(error);
    }
    if (this.nextRetryAt <= now) this.retryDue(now);
    return this.settled.splice(0);
  }

  nextDueAt(): number {
    return Math.min(this.running.values().next().value?.deadline ?? Infinity, this.nextRetryAt);
  }

  abortAll(): void {
    const attempts = [...this.running.values()];
    this.running.clear();
    for (const attempt of attempts) attempt.abort(new DOMException('The job has stopped', 'AbortError'));
  }

  private retryDue(now: number): void {
    this.nextRetryAt = Infinity;
    for (const [call, time] of this.pausing) {
      if (time > now) {
        this.nextRetryAt = Math.min(this.nextRetryAt, time);
        continue;
      }
      this.pausing.delete(call);
      this.retries.inc();
      this.start(call);
    }
  }

  private finish(call: Each, given: NonNullable<Call['outcome']>): void {
    this.running.delete(call);
    let outcome = given;
    try {
      const pause = 'error' in given ? this.policy.pauseAfter(call.attempts, given.error) : undefined;
      if (pause !== undefined) {
        const time = this.environment.clock.now() + pause;
        this.pausing.set(call, time);
        this.nextRetryAt = Math.min(this.nextRetryAt, time);
        return;
      }
    } catch (error) {
      outcome = { error }; // from the job's own test of the first one
    }
    call.outcome = outcome;
    this.settled.push(call);
  }
}
