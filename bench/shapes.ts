// The shapes of Shapes.java: other keys, records, state and graphs than those of workloads.ts, as ordinary job code.
import { type Collector, type DataStream, defineJob, type KeyedStream, valueState, z } from 'drey';
import {
  amountOf,
  checksumSink,
  eventOf,
  fmix32,
  generated,
  itemOf,
  type Out,
  Stats,
  spreadOver,
  tsOf,
  WATERMARKS,
} from './events.ts';
import { WORKLOADS } from './workloads.ts';

const params = z.object({
  shape: z.enum(['uuid', 'key24', 'integer', 'composite', 'skewed', 'wide', 'nested', 'chain']),
  events: z.int(),
  splits: z.int().default(1),
});

const hex = (seed: number, length: number) => (fmix32(seed) >>> 0).toString(16).padStart(8, '0').slice(0, length);
const table = (length: number, make: (n: number) => string) => Array.from({ length }, (_, n) => make(n));
const HEADS = table(1000, (n) => `${hex(n + 1, 8)}-${hex(n + 1001, 4)}-4${hex(n + 2001, 3)}`);
const TAILS = table(100, (n) => `-a${hex(n + 3001, 3)}-${hex(n + 4001, 8)}${hex(n + 5001, 4)}`);
const WORDS = table(256, (n) => `${hex(n + 1, 8)}${hex(n + 257, 8)}`.slice(0, 4 + (n % 13)));

/** Each is a fresh string, as one that was just parsed would be. */
const uuidOf = (key: number) => HEADS[key % 1000]! + TAILS[Math.floor(key / 1000)]!;
const wordOf = (hash: number, shift: number) => WORDS[(hash >>> shift) & 255]!;
const evenly = spreadOver(100_000);
/** A quarter of the records have the first key, an eighth the second, and so on. The other half are spread evenly. */
const skewed = (hash: number) => (hash < 0 ? evenly(hash) : Math.clz32(hash) - 1);
const userEvent = (key: number, hash: number, i: number) => eventOf(`u${key}`, hash, i);

const wideEvent = (key: number, hash: number, i: number) => ({
  user: `u${key}`,
  item: itemOf(hash),
  amount: amountOf(hash),
  ts: tsOf(i),
  country: wordOf(hash, 0),
  region: wordOf(hash, 2),
  city: wordOf(hash, 4),
  language: wordOf(hash, 6),
  browser: wordOf(hash, 8),
  system: wordOf(hash, 10),
  page: wordOf(hash, 12),
  referrer: wordOf(hash, 14),
  campaign: wordOf(hash, 16),
  channel: wordOf(hash, 18),
  category: wordOf(hash, 20),
  brand: wordOf(hash, 22),
  currency: wordOf(hash, 24),
  sequence: i,
  quantity: hash & 7,
  width: hash & 2047,
  height: (hash >>> 3) & 1023,
  status: 200 + (hash & 3),
  bytes: hash >>> 12,
  millis: (hash >>> 5) & 4095,
  position: (hash >>> 9) & 31,
  receivedAt: 1_800_000_000_000 + i,
  price: amountOf(hash) / 100,
  discount: (hash & 63) / 100,
  latitude: (hash >> 8) / 100_000,
  longitude: (hash >> 7) / 100_000,
});

/** Keeps the state of `keyed`, and lets `emit` say what comes of each record. */
function totals<Key, In extends { amount: number }, Result = Out>(
  uid: string,
  keyed: KeyedStream<Key, In>,
  emit: (event: In, stats: z.infer<typeof Stats>, out: Collector<Result>) => void,
) {
  return keyed.process(uid, {
    state: { stats: valueState(Stats) },
    processElement(event, ctx, out: Collector<Result>) {
      const stats = ctx.state.stats.value() ?? { count: 0, total: 0, max: 0 };
      stats.count++;
      stats.total += event.amount;
      stats.max = Math.max(stats.max, event.amount);
      ctx.state.stats.update(stats);
      emit(event, stats, out);
    },
  });
}

const Profile = z.object({
  count: z.int32(),
  page: z.string(),
  best: z.object({ item: z.int32(), amount: z.int32(), ts: z.int() }),
  recent: z.array(z.int32()),
});

function profiles(events: DataStream<ReturnType<typeof userEvent>>) {
  return events
    .keyBy((event) => event.user)
    .process('profiles', {
      state: { profile: valueState(Profile) },
      processElement({ user, item, amount, ts }, ctx, out: Collector<Out>) {
        const profile = ctx.state.profile.value() ?? { count: 0, page: '', best: { item, amount, ts }, recent: [] };
        if (amount > profile.best.amount) profile.best = { item, amount, ts };
        if (profile.recent.push(amount) > 5) profile.recent.shift();
        if (++profile.count % 10 === 0) {
          const total = profile.recent.reduce((sum, each) => sum + each, 0);
          out.collect({ user, a: profile.page.length, b: total, c: profile.best.ts + profile.best.item });
        }
        profile.page = wordOf(item, 0);
        ctx.state.profile.update(profile);
      },
    });
}

type Visit = { user: string; device: string; item: number; amount: number; ts: number };

/**
 * Each stage passes every record on, and adds one when a key's count reaches 10, 110, 210 and so on. What it adds
 * depends on the count alone, so the order in which threads deliver records does not change the checksum.
 */
function chain(visits: DataStream<Visit>) {
  for (let stage = 0; stage < 10; stage++) {
    const add = <Key>(keyed: KeyedStream<Key, Visit>) =>
      totals(`stage-${stage}`, keyed, (visit, { count }, out: Collector<Visit>) => {
        out.collect(visit);
        if (count % 100 === 10)
          out.collect({ user: `u${count}`, device: `d${count}`, item: count % 500, amount: stage, ts: 0 });
      });
    if (stage % 3 === 0) visits = add(visits.keyBy((visit) => visit.user));
    else if (stage % 3 === 1) visits = add(visits.keyBy((visit) => visit.device));
    else visits = add(visits.keyBy((visit) => visit.item, z.int32()));
  }
  return visits.map(({ user, item, amount, ts }) => ({ user, a: item, b: amount, c: ts }));
}

export default defineJob('shapes', { params }, (job) => {
  const { shape, events: count, splits } = job.params;
  const source = <T extends { ts: number }>(keyOf: typeof evenly, make: (key: number, hash: number, i: number) => T) =>
    job.source<T>('events', generated({ count, splits }, keyOf, make), WATERMARKS);
  const keyed = (keyOf: typeof evenly, nameOf: (key: number) => string) =>
    WORKLOADS.keyed(
      source(keyOf, (key, hash, i) => eventOf(nameOf(key), hash, i)),
      job,
    );

  const shapes: Record<typeof shape, () => DataStream<Out>> = {
    uuid: () => keyed(evenly, uuidOf),
    key24: () => keyed(spreadOver(230_000), (key) => `customer-account-${1_000_000 + key}`),
    skewed: () => keyed(skewed, (key) => `u${key}`),
    integer() {
      const byNumber = source(evenly, eventOf<number>).keyBy((event) => event.user, z.int32());
      return totals('stats', byNumber, ({ user }, { count, total, max }, out) => {
        if (count % 10 === 0) out.collect({ user: 'u', a: count, b: total, c: 1000 * user + max });
      });
    },
    composite() {
      const Key = z.tuple([z.string(), z.int32()]);
      const byPair = source(spreadOver(10_000), userEvent).keyBy((event) => [event.user, event.item % 10], Key);
      return totals('stats', byPair, ({ user, item }, { count, total, max }, out) => {
        if (count % 10 === 0) out.collect({ user, a: count, b: total, c: 1000 * item + max });
      });
    },
    wide() {
      const byUser = source(evenly, wideEvent).keyBy((event) => event.user);
      return totals('stats', byUser, (event, { count, total, max }, out) => {
        if (count % 10 !== 0) return;
        const some = event.city.length + event.currency.length + event.bytes + Math.floor(event.longitude);
        out.collect({ user: event.user, a: count + max, b: total, c: event.receivedAt + some });
      });
    },
    nested: () => profiles(source(evenly, userEvent)),
    chain: () =>
      chain(
        source(evenly, (key, hash, i) => ({
          user: `u${key}`,
          device: `d${(hash >>> 3) % 30_011}`,
          item: itemOf(hash),
          amount: amountOf(hash),
          ts: tsOf(i),
        })),
      ),
  };
  shapes[shape]().sink('sink', checksumSink());
});
