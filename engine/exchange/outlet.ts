import { Code } from '../../core/codegen.ts';
import { DreyError, show } from '../../core/errors.ts';
import { keyCodec } from '../../core/keys/key-codec.ts';
import { keyGroupOf, subtaskOfGroup } from '../../core/keys/key-groups.ts';
import { Words } from '../../core/keys/words.ts';
import { compileCheck, type Mismatch } from '../../core/schema/check.ts';
import { type Copy, compileCopyAny } from '../../core/schema/copy.ts';
import { failureIn } from '../runtime/failure.ts';
import type { Route } from '../runtime/graph.ts';
import type { Emit } from '../runtime/operator.ts';
import { BARRIER, type Channel, LOCAL_BATCH, REMOTE_BATCH, RecordBatch, type SenderStatus } from './batch.ts';

export interface Destination {
  readonly route: Route;
  readonly label: string;
  readonly maxParallelism: number;
  /** One for each subtask that can be reached, in order. */
  readonly channels: readonly Channel[];
  /** For records whose schema has a codec. */
  readonly encode: Copy | undefined;
}

/** A channel, and the batch that is being filled for it. */
class Lane {
  readonly batch: RecordBatch;
  readonly packer: Channel['packer'];
  /** It leaves the batch half written or half handled, so it stands even if the job's code catches it. */
  failure: unknown;
  // What the receiver believes.
  private watermark = -Infinity;
  private status: SenderStatus = 'active';
  private isCaughtUp = false;

  constructor(readonly channel: Channel) {
    this.packer = channel.packer;
    this.batch = new RecordBatch(this.packer ? REMOTE_BATCH : LOCAL_BATCH);
  }

  send(): void {
    if (this.failure) throw this.failure;
    try {
      this.channel.send(this.batch);
    } catch (error) {
      this.failure = error;
      throw error;
    }
    this.batch.clear();
    this.status = 'active';
  }

  flush(watermark: number, status: SenderStatus, isCaughtUp: boolean): void {
    if (this.batch.length > 0 || this.failure) this.send();
    if (watermark === this.watermark && status === this.status && isCaughtUp === this.isCaughtUp) return;
    this.watermark = watermark;
    this.status = status;
    this.isCaughtUp = isCaughtUp;
    this.channel.send({ kind: 'progress', watermark, status, isCaughtUp });
  }
}

/** Where records leave a stage: it copies each into the batch for its subtask, and sends a batch when it is full. */
export class Outlet {
  readonly emit: Emit;
  time = -Infinity;
  private readonly lanes: readonly Lane[];

  constructor(destination: Destination) {
    this.lanes = destination.channels.map((channel) => new Lane(channel));
    this.emit = compileEmit(this, this.lanes, destination);
  }

  get isFull(): boolean {
    return this.lanes.some(({ channel, batch }) => channel.isFull(batch.length));
  }

  /** Batches for other threads are left to fill up, unless `all` is set. */
  flush(status: SenderStatus, isCaughtUp: boolean, all: boolean): void {
    for (const lane of this.lanes) if (all || !lane.packer) lane.flush(this.time, status, isCaughtUp);
  }

  /** It must have been flushed. */
  sendBarrier(): void {
    for (const { channel } of this.lanes) channel.send(BARRIER);
  }
}

function compileEmit(
  outlet: Outlet,
  lanes: readonly Lane[],
  { route, label, maxParallelism, encode }: Destination,
): Emit {
  const code = new Code();
  const place = `${route.kind === 'keyed' ? 'the keyBy before' : 'the input of'} ${label}`;
  const [all, only] = [code.ref(lanes), lanes.length === 1 && code.ref(lanes[0])];
  let choose = `lane = ${only || `${all}[turn = (turn + 1) % ${lanes.length}]`};`;
  if (route.kind === 'broadcast') choose = `lane = ${all}[each];`;
  if (route.kind === 'keyed') {
    const [codec, scratch] = [code.ref(keyCodec(route.keyType)), code.ref(new Words())];
    const laneOf = Array.from(
      { length: maxParallelism },
      (_, group) => lanes[subtaskOfGroup(group, maxParallelism, lanes.length)],
    );
    const place = only
      ? `lane = ${only}; ${codec}.write(key, lane.batch.keys);`
      : `${scratch}.end = ${scratch}.at = 0;
        ${codec}.write(key, ${scratch});
        lane = ${code.ref(laneOf)}[${code.ref(keyGroupOf)}(${codec}.hashCode(${scratch}), ${maxParallelism})];
        lane.batch.keys.append(${scratch}.words, 0, ${scratch}.end);`;
    choose = `const key = ${code.ref(route.select)}(record);
      const mismatch = ${code.ref(compileCheck(route.keyType))}(key);
      if (mismatch !== undefined) throw ${code.ref(badKey)}(key, mismatch, record);
      ${place}
      lane.batch.keys.seal();`;
  }
  const hasTextKey = route.kind === 'keyed' && route.keyType.kind === 'string';
  const put = `
    let lane;
    try {
      ${choose}
      if (lane.packer === undefined) {
        const { batch } = lane;
        batch.records[batch.length] = ${code.ref(compileCopyAny())}(record);
        ${route.kind === 'keyed' ? 'batch.keyValues[batch.length] = key;' : ''}
      } else {
        ${hasTextKey ? `lane.packer.key = lane.batch.keys.words[lane.batch.keys.bounds[lane.batch.length]] === key.length ? key : '';` : ''}
        lane.packer.pack(${encode ? `${code.ref(encode)}(record)` : 'record'}, 0);
      }
    } catch (error) {
      const failure = ${code.ref(failureIn)}(${code.ref(place)}, error);
      if (lane !== undefined) lane.failure ??= failure;
      throw failure;
    }
    const { batch } = lane;
    batch.timestamps[batch.length] = timestamp;
    batch.watermarks[batch.length] = ${code.ref(outlet)}.time;
    if (++batch.length === batch.capacity) lane.send();`;
  const body = route.kind === 'broadcast' ? `for (let each = 0; each < ${lanes.length}; each++) { ${put} }` : put;
  return code.compile(`((turn) => (record, timestamp) => { ${body} })(-1)`);
}

function badKey(key: unknown, { path, problem }: Mismatch, record: unknown): DreyError {
  const subject = path === '' ? 'the key' : `field "${path.replace(/^\./, '')}" of the key`;
  return new DreyError('BAD_VALUE', `${subject} ${problem}, for the record ${show(record)}.`, {
    hint:
      key == null
        ? 'Every record needs a key. Filter out those that have none, or give them one.'
        : 'A key that is not a string names its schema: keyBy(select, z.int32()).',
  });
}
