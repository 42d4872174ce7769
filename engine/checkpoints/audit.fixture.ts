// A job that uses every kind of state, and an audit that can tell from its output if any record was lost or repeated.
import {
  arraySource,
  broadcastState,
  defineJob,
  fileSink,
  generatorSource,
  listState,
  mapState,
  tumbling,
  valueState,
  z,
} from 'drey';

export const SPLITS = 3;
const WINDOW = 20;
const eventOf = (i, split, keys) => ({ id: i * SPLITS + split, key: `k${(i * 7 + split) % keys}`, at: i });

/** `events` gives `{ i, split }`, and `pause` a promise. */
export function auditedJob(job, events, { out, keys, pause }) {
  const rules = job.source('rules', arraySource([1, 2, 3])).broadcast();
  const keyed = job
    .source('events', events, { watermarks: { timestamp: ({ i }) => i } })
    .map(({ i, split }) => eventOf(i, split, keys))
    .mapAsync('pause', (event) => (event.id % 16 === 0 ? pause().then(() => event) : event), { ordered: false })
    .keyBy(({ key }) => key);
  keyed
    .connect(rules)
    .process('count', {
      state: { count: valueState(z.int()), due: listState(z.int()), byParity: mapState(z.int32(), z.int()) },
      broadcast: { rules: broadcastState(z.int(), z.int()) },
      processBroadcastElement: (id, { broadcast }) => broadcast.rules.put(id, (broadcast.rules.get(id) ?? 0) + 1),
      processElement({ id, key, at }, { state, timers, broadcast }, out) {
        const nth = (state.count.value() ?? 0) + 1;
        state.count.update(nth);
        state.byParity.put(id % 2, (state.byParity.get(id % 2) ?? 0) + 1);
        state.due.add(id);
        timers.registerEventTimeTimer(at + 5);
        out.collect({
          kind: 'event',
          id,
          key,
          nth,
          inMap: sum(state.byParity.values()),
          rules: sum(broadcast.rules.values()),
        });
      },
      onTimer(time, { state }, out) {
        const [isDue, all] = [(id) => Math.floor(id / SPLITS) + 5 <= time, state.due.get()];
        state.due.update(all.filter((id) => !isDue(id)));
        for (const id of all.filter(isDue)) out.collect({ kind: 'timer', id, time });
      },
    })
    .sink('records', fileSink(`${out}/records`, { folderBy: ({ kind }) => kind, rollAfter: 12, rollSize: '200kb' }));
  keyed
    .window(tumbling(WINDOW))
    .aggregate('windows', {
      accumulator: z.int(),
      create: () => 0,
      add: (total, { id }) => total + id,
      result: (total, { key, start }) => `${key} ${start} ${total}`,
    })
    .rebalance()
    .sink('results', fileSink(`${out}/windows`));
}

const sum = (numbers) => [...numbers].reduce((total, each) => total + each, 0);

export default defineJob(
  'audit',
  { params: z.object({ count: z.number(), keys: z.int(), rate: z.number() }) },
  (job) => {
    const { count, keys, rate } = job.params;
    const events = generatorSource({
      count,
      splits: SPLITS,
      ratePerSecond: rate,
      generate: (i, split) => ({ i, split }),
    });
    auditedJob(job, events, { out: 'out', keys, pause: () => new Promise((resolve) => setImmediate(resolve)) });
  },
);

/** What is wrong, at most ten things. `records` and `windows` are the lines of the two outputs. */
export function audit({ records, windows }, count, keys) {
  const problems = [];
  const expectOnce = (what, expected, found) => {
    const left = new Set(expected);
    for (const each of found) if (!left.delete(each)) problems.push(`${what} repeated or wrong: ${each}`);
    for (const each of left) problems.push(`${what} lost: ${each}`);
  };
  const events = Array.from({ length: count * SPLITS }, (_, id) => eventOf(Math.floor(id / SPLITS), id % SPLITS, keys));
  const [counts, totals] = [new Map(), new Map()];
  const ordinals = events.map(({ key }) => `${key} #${counts.set(key, (counts.get(key) ?? 0) + 1).get(key)}`);
  for (const { id, key, at } of events) {
    const window = `${key} ${at - (at % WINDOW)}`;
    totals.set(window, (totals.get(window) ?? 0) + id);
  }
  const of = (kind) => records.filter((record) => record.kind === kind);
  expectOnce(
    'event',
    events.map(({ id }) => `${id} under 3 rules`),
    of('event').map(({ id, rules }) => `${id} under ${rules} rules`),
  );
  expectOnce(
    'count',
    ordinals,
    of('event').map(({ key, nth }) => `${key} #${nth}`),
  );
  expectOnce(
    'map',
    ordinals,
    of('event').map(({ key, inMap }) => `${key} #${inMap}`),
  );
  expectOnce(
    'timer',
    events.map(({ id, at }) => `${id} at ${at + 5}`),
    of('timer').map(({ id, time }) => `${id} at ${time}`),
  );
  expectOnce(
    'window',
    Array.from(totals, (entry) => entry.join(' ')),
    windows,
  );
  return problems.slice(0, 10);
}
