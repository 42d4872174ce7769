import { KeyList } from '../../core/keys/words.ts';

/** Enough for the cache misses of keyed look-ups to overlap, and few enough for the records to die young. */
export const BATCH_SIZE = 256;

/** Records on their way into a stage. The sender uses it again once the stage has taken it. */
export class RecordBatch {
  length = 0;
  records: unknown[] = new Array(BATCH_SIZE);
  readonly timestamps = new Float64Array(BATCH_SIZE);
  /**
   * The sender's watermark before each record. Carrying it inside the batch keeps watermarks exact to the record
   * without cutting batches short, so no result depends on where a batch or a savepoint happens to end.
   */
  readonly watermarks = new Float64Array(BATCH_SIZE);
  /** On a keyed route, the keys as the selector gave them, and encoded. */
  keyValues: unknown[] = new Array(BATCH_SIZE);
  readonly keys = new KeyList(BATCH_SIZE);

  clear(): void {
    this.length = 0;
    this.keys.clear();
    // New arrays are young like the records, so storing into them gives the garbage collector nothing to remember.
    this.records = new Array(BATCH_SIZE);
    this.keyValues = new Array(BATCH_SIZE);
  }
}

/** An idle sender holds time back no longer, until it is active again. One that has ended never will be. */
export type SenderStatus = 'active' | 'idle' | 'ended';

/** One sender's way into a stage. A host connects the two, directly or across threads. */
export interface Channel {
  send(batch: RecordBatch): void;
  /** The sender's time and status after all that it has sent. */
  advance(watermark: number, status: SenderStatus): void;
}
