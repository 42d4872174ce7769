// A batch between threads. Times and keys are columns, which the receiver uses as they are. Records are packed one
// after another as they are emitted, which saves copying them first, and are rebuilt one at a time, so they die young.
import type { Keys } from '../../core/keys/words.ts';
import type { Packer } from '../../core/packing/packer.ts';
import type { Unpacker } from '../../core/packing/unpacker.ts';
import type { Copy } from '../../core/schema/copy.ts';
import type { Batch, RecordBatch } from './batch.ts';

export interface Parcel {
  readonly kind: 'parcel';
  readonly length: number;
  /** The same as `length` on a keyed route, and otherwise 0. */
  readonly keyCount: number;
  /** timestamps | watermarks | the keys' bounds | the keys | the records */
  readonly buffer: ArrayBuffer;
  /** The lists of keys that the packer has met since the last parcel. */
  readonly shapes: readonly (readonly string[])[];
}

export function toParcel(
  { length, timestamps, watermarks, keys }: RecordBatch,
  packer: Packer,
  sentShapes: number,
): Parcel {
  const keysAt = 5 * length + 1;
  const { buffer } = Buffer.allocUnsafeSlow(4 * (keysAt + keys.end + packer.end));
  const [times, words] = [new Float64Array(buffer, 0, 2 * length), new Int32Array(buffer)];
  times.set(timestamps.subarray(0, length));
  times.set(watermarks.subarray(0, length), length);
  words.set(keys.bounds.subarray(0, length + 1), 4 * length);
  words.set(keys.words.subarray(0, keys.end), keysAt);
  words.set(packer.words.subarray(0, packer.end), keysAt + keys.end);
  packer.end = 0;
  return {
    kind: 'parcel',
    length,
    keyCount: keys.count,
    buffer: buffer as ArrayBuffer,
    shapes: packer.shapes.slice(sentShapes),
  };
}

export class ParcelBatch implements Batch {
  readonly kind = 'batch';
  readonly length: number;
  readonly timestamps: Float64Array;
  readonly watermarks: Float64Array;
  readonly keys: Keys;
  readonly keyValues = undefined;

  constructor(
    { length, keyCount, buffer, shapes }: Parcel,
    private readonly unpacker: Unpacker,
    private readonly decode: Copy | undefined,
    readonly done: () => void,
  ) {
    const bounds = new Int32Array(buffer, 16 * length, length + 1);
    const keysAt = 4 * (5 * length + 1);
    this.length = length;
    this.timestamps = new Float64Array(buffer, 0, length);
    this.watermarks = new Float64Array(buffer, 8 * length, length);
    this.keys = { bounds, words: new Int32Array(buffer, keysAt), count: keyCount };
    unpacker.shapes.push(...shapes);
  }

  recordAt(index: number): unknown {
    const { unpacker, keys } = this;
    if (index === 0) unpacker.begin(keys.words, keys.bounds[this.length]!);
    unpacker.keyAt = keys.bounds[index]!;
    return this.decode === undefined ? unpacker.unpack() : this.decode(unpacker.unpack());
  }
}
