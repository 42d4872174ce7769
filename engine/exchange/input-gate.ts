import type { Counter } from '../metrics/instruments.ts';
import type { Operator } from '../runtime/operator.ts';
import type { Batch, Channel, SenderStatus, Signal } from './batch.ts';
import { mergedWatermark } from './watermarks.ts';

/** So many batches are taken from each sender in one step. */
const BATCHES_PER_STEP = 4;

class Sender {
  watermark = -Infinity;
  status: SenderStatus = 'active';
  isCaughtUp = false;
  /** What has come but has not been taken. A barrier stays at the front until all senders have theirs there. */
  readonly queue: (Batch | Signal)[] = [];
  /** How many records of the first batch have been taken. */
  taken = 0;

  constructor(readonly port: number) {}
}

/** Feeds the head of a stage from its channels, merges their watermarks into one, and aligns their barriers. */
export class InputGate {
  private readonly senders: Sender[] = [];
  /** A sender without event time does not hold time back. */
  private readonly timed: Sender[] = [];
  private watermark = -Infinity;

  constructor(
    private readonly head: Operator,
    private readonly onWatermark: (time: number) => void,
    private readonly recordsIn: Counter,
  ) {}

  get isAligned(): boolean {
    return this.senders.every(({ queue }) => queue[0]?.kind === 'barrier');
  }

  /** For a sender on this thread. Its batches are handled as they are sent, unless the head is paused. */
  localChannel(port: number, hasEventTime: boolean, isBlocked: () => boolean): Channel {
    const sender = this.addSender(port, hasEventTime);
    const { queue } = sender;
    return {
      packer: undefined,
      send: (message) => {
        if (queue.length === 0 && this.take(sender, message)) return;
        queue.push(message.kind === 'batch' ? message.copy() : message);
      },
      isFull: () => queue.length > 0 || isBlocked(),
    };
  }

  /** For a sender on another thread. What it is given waits for `step`. */
  inbox(port: number, hasEventTime: boolean): (message: Batch | Signal) => void {
    const { queue } = this.addSender(port, hasEventTime);
    return (message) => void queue.push(message);
  }

  /** Takes some of what is waiting, and says whether there was any. While `isBlocked`, it takes no records. */
  step(isBlocked: boolean): boolean {
    let worked = false;
    for (const sender of this.senders) {
      const { queue } = sender;
      for (let batches = isBlocked ? 0 : BATCHES_PER_STEP; queue.length > 0; worked = true) {
        if ((queue[0]!.kind === 'batch' && batches-- === 0) || !this.take(sender, queue[0]!)) break;
        queue.shift();
      }
    }
    return worked;
  }

  passBarrier(): void {
    for (const { queue } of this.senders) queue.shift();
  }

  status(): SenderStatus {
    if (this.senders.every(({ status }) => status === 'drained')) return 'drained';
    if (this.senders.every(({ status }) => status === 'ended' || status === 'drained')) return 'ended';
    return this.timed.some(({ status }) => status === 'active') ? 'active' : 'idle';
  }

  /** Of the senders to one port, or of all. */
  isCaughtUp(port?: number): boolean {
    return this.senders.every((sender) => sender.isCaughtUp || (port !== undefined && sender.port !== port));
  }

  private addSender(port: number, hasEventTime: boolean): Sender {
    const sender = new Sender(port);
    this.senders.push(sender);
    if (hasEventTime) this.timed.push(sender);
    return sender;
  }

  /** Says whether it took the whole message. */
  private take(sender: Sender, message: Batch | Signal): boolean {
    if (message.kind === 'barrier' || this.head.isPaused?.()) return false;
    if (message.kind === 'batch') return this.takeBatch(sender, message);
    sender.watermark = Math.max(sender.watermark, message.watermark);
    sender.status = message.status;
    sender.isCaughtUp = message.isCaughtUp;
    this.merge();
    return true;
  }

  private takeBatch(sender: Sender, batch: Batch): boolean {
    const { length, timestamps, watermarks } = batch;
    const input = this.head.inputs[sender.port]!;
    sender.status = 'active';
    this.head.prepare?.(batch);
    for (let index = sender.taken; index < length; index++) {
      if (watermarks[index]! > sender.watermark) {
        sender.watermark = watermarks[index]!;
        if (this.merge() && this.head.isPaused?.()) {
          sender.taken = index;
          return false;
        }
      }
      input(batch.recordAt(index), timestamps[index]!, index);
    }
    sender.taken = 0;
    this.recordsIn.inc(length);
    batch.done?.();
    return true;
  }

  /** Says whether the watermark moved. */
  private merge(): boolean {
    const time = mergedWatermark(this.timed);
    if (time <= this.watermark) return false;
    this.onWatermark((this.watermark = time));
    return true;
  }
}
