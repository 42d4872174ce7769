import type { Source, SourceBatch, SplitReader } from '../api/connectors.ts';
import { isPromise } from '../runtime/failure.ts';
import type { OperatorEnvironment } from '../runtime/operator.ts';

/** How soon a reader that gave an empty batch is asked again. */
const RETRY_MS = 10;

type Batch = SourceBatch<unknown, unknown>;

/** One split of a source: how far it has been read, and the read that is under way. */
export class Split {
  /** Its reader has said that there is no more. */
  hasEnded = false;
  /** Since when it has been asked for records without giving any. */
  silentSince = Infinity;
  retryAt = 0;
  private reader: SplitReader<unknown, unknown> | undefined;
  private ready: Batch | undefined;
  private pending: Promise<void> | undefined;
  private failure: { error: unknown } | undefined;
  private readonly closing = new AbortController();

  constructor(
    readonly name: string,
    public position: unknown,
    public watermark: number,
    private readonly source: Source<unknown>,
    private readonly environment: OperatorEnvironment,
  ) {}

  get isWaiting(): boolean {
    return this.pending !== undefined;
  }

  /** A split with records waiting to be taken is never idle, however long they wait. */
  idleFrom(idleAfter: number): number {
    return this.ready?.records.length ? Infinity : this.silentSince + idleAfter;
  }

  /** The next batch, if there is one now. Otherwise the run is woken when there is. */
  take(now: number): Batch | undefined {
    if (this.failure) throw this.failure.error;
    if (!this.ready && !this.pending && !this.hasEnded && now >= this.retryAt) {
      this.silentSince = Math.min(this.silentSince, now);
      this.read();
    }
    const batch = this.ready;
    this.ready = undefined;
    if (batch?.records.length === 0) this.retryAt = now + RETRY_MS;
    return batch;
  }

  async close(): Promise<void> {
    this.closing.abort();
    const { reader } = this;
    this.reader = undefined;
    await reader?.close?.();
  }

  private read(): void {
    if (this.reader) {
      this.whenReady(this.reader.read(), (batch) => {
        this.ready = batch;
        this.hasEnded = batch === undefined;
      });
      return;
    }
    const context = { runtime: this.environment.runtime, signal: this.closing.signal };
    this.whenReady(this.source.open(this.name, this.position, context), (reader) => {
      this.reader = reader;
      if (this.closing.signal.aborted) this.close().catch(() => {}); // it opened too late for anyone to hear
    });
    if (this.reader) this.read();
  }

  private whenReady<T>(result: T | PromiseLike<T>, use: (value: T) => void): void {
    if (!isPromise(result)) {
      use(result as T);
      return;
    }
    this.pending = Promise.resolve(result as PromiseLike<T>)
      .then(use, (error) => {
        this.failure = { error };
      })
      .finally(() => {
        this.pending = undefined;
        this.environment.wake();
      });
  }
}
