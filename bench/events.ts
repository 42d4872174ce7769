// The source and the sink of every workload, as FlinkBench.java has them.
import { generatorSource, type Sink, type Source, z } from 'drey';

export type Event = { user: string; item: number; amount: number; ts: number };
export type Out = { user: string; a: number; b: number; c: number };
export const Stats = z.object({ count: z.int32(), total: z.int(), max: z.int32() });

export const EVENTS_PER_TICK = 100;
export const WATERMARKS = { watermarks: { timestamp: (event: { ts: number }) => event.ts } };

export function fmix32(input: number): number {
  const first = Math.imul(input ^ (input >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

export const spreadOver = (keys: number) => (hash: number) => (hash >>> 0) % keys;
export const itemOf = (hash: number) => (hash >>> 7) % 500;
export const amountOf = (hash: number) => (hash >>> 11) % 1000;
export const tsOf = (i: number) => Math.floor(i / EVENTS_PER_TICK);

export const eventOf = <User>(user: User, hash: number, i: number) => ({
  user,
  item: itemOf(hash),
  amount: amountOf(hash),
  ts: tsOf(i),
});

/**
 * With `byKey`, one split emits all of a key's events, so that their order, and with it the checksum, is the same in
 * every run. Without, the splits take turns.
 */
export function generated<T>(
  { count, splits, byKey = true }: { count: number; splits: number; byKey?: boolean },
  keyOf: (hash: number) => number,
  make: (key: number, hash: number, i: number) => T,
): Source<T, { next: number }> {
  const eventAt = (i: number) => {
    const hash = fmix32(i);
    return make(keyOf(hash), hash, i);
  };
  if (byKey && splits > 1) return dealtByKey(count, splits, keyOf, eventAt);
  const generate = (turn: number, split: number) =>
    turn * splits + split < count ? eventAt(turn * splits + split) : undefined;
  return generatorSource<T>({ count: Math.ceil(count / splits), splits, generate });
}

/** Each split picks its events without a branch, as Flink's source does. Skipping them one by one would be timed too. */
function dealtByKey<T>(
  count: number,
  splits: number,
  keyOf: (hash: number) => number,
  eventAt: (i: number) => T,
): Source<T, { next: number }> {
  const pick = (picked: Int32Array, most: number, first: number, split: number) => {
    let length = 0;
    let i = first;
    for (; length < most && i < count; i++) {
      picked[length] = i;
      length += (((keyOf(fmix32(i)) % splits) ^ split) - 1) >>> 31;
    }
    return { length, next: i };
  };
  return {
    position: z.object({ next: z.int() }),
    splits: () => Array.from({ length: splits }, (_, split) => String(split)),
    open(name, position = { next: 0 }) {
      const picked = new Int32Array(1024);
      const at = (index: number) => eventAt(picked[index]!);
      return {
        read(limit) {
          if (position.next >= count) return undefined;
          const { length, next } = pick(picked, Math.min(limit, picked.length), position.next, Number(name));
          return { records: { length, at }, position: (position = { next }) };
        },
      };
    },
  };
}

/** Prints `outputs:sum` when it closes. */
export function checksumSink(): Sink<Out> {
  const totals = new Uint32Array(2);
  return {
    write({ user, a, b, c }) {
      const fields = (Math.imul(a, 0x9e3779b1) + Math.imul(b, 0x85ebca77) + Math.imul(c, 0xc2b2ae3d)) | 0;
      totals[0]!++;
      totals[1]! += fmix32(((user.length << 8) + user.charCodeAt(user.length - 1) + fields) | 0);
    },
    close: () => console.log(`${totals[0]}:${totals[1]!.toString(16).padStart(8, '0')}`),
  };
}
