import type { Counter } from '../metrics/instruments.ts';
import type { Channel, RecordBatch, SenderStatus } from './batch.ts';
import type { Operator } from './operator.ts';

interface Sender {
  watermark: number;
  status: SenderStatus;
  readonly hasEventTime: boolean;
}

/** Feeds the head of a stage from its channels, and merges their watermarks into one. */
export class InputGate {
  private readonly senders: Sender[] = [];
  private watermark = -Infinity;

  constructor(
    private readonly head: Operator,
    private readonly onWatermark: (time: number) => void,
    private readonly recordsIn: Counter,
  ) {}

  /** A sender without event time does not hold time back. */
  addChannel(port: number, hasEventTime: boolean): Channel {
    const sender: Sender = { watermark: -Infinity, status: 'active', hasEventTime };
    this.senders.push(sender);
    return {
      send: (batch) => this.accept(sender, port, batch),
      advance: (watermark, status) => {
        if (watermark <= sender.watermark && status === sender.status) return;
        sender.watermark = Math.max(sender.watermark, watermark);
        sender.status = status;
        this.merge();
      },
    };
  }

  status(): SenderStatus {
    if (this.senders.every(({ status }) => status === 'ended')) return 'ended';
    return this.senders.some(({ status, hasEventTime }) => status === 'active' && hasEventTime) ? 'active' : 'idle';
  }

  private accept(sender: Sender, port: number, batch: RecordBatch): void {
    const { length, records, timestamps, watermarks } = batch;
    const input = this.head.inputs[port]!;
    sender.status = 'active';
    this.recordsIn.inc(length);
    this.head.prepare?.(batch);
    for (let index = 0; index < length; index++) {
      if (watermarks[index]! > sender.watermark) {
        sender.watermark = watermarks[index]!;
        this.merge();
      }
      input(records[index], timestamps[index]!, index);
    }
  }

  private merge(): void {
    const time = mergedWatermark(this.senders);
    if (time > this.watermark) this.onWatermark((this.watermark = time));
  }
}

/** The least watermark of the active inputs. With none active nothing holds time back, so it is the greatest of all. */
function mergedWatermark(senders: readonly Sender[]): number {
  let least = Infinity;
  let greatest = -Infinity;
  for (const { watermark, status, hasEventTime } of senders) {
    if (!hasEventTime) continue;
    if (status === 'active' && watermark < least) least = watermark;
    if (watermark > greatest) greatest = watermark;
  }
  return Math.min(least, greatest);
}
