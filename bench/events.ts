// The source and the sink of every workload, as FlinkBench.java has them.
import { generatorSource, type Sink, z } from 'drey';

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
) {
  const ofOwnKeys = (i: number, split: number) => {
    const hash = fmix32(i);
    const key = keyOf(hash);
    return splits > 1 && key % splits !== split ? undefined : make(key, hash, i);
  };
  const inTurn = (turn: number, split: number) => {
    const i = turn * splits + split;
    const hash = fmix32(i);
    return i < count ? make(keyOf(hash), hash, i) : undefined;
  };
  return generatorSource<T>(
    byKey ? { count, splits, generate: ofOwnKeys } : { count: Math.ceil(count / splits), splits, generate: inTurn },
  );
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
