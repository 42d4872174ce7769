// The workloads of FlinkBench.java, written as any job would be: with the public API and default settings.
import {
  broadcastState,
  type Collector,
  type DataStream,
  defineJob,
  generatorSource,
  type Job,
  listState,
  mapState,
  tumbling,
  valueState,
  z,
} from 'drey';
import { checksumSink, type Event, eventOf, generated, type Out, Stats, spreadOver, WATERMARKS } from './events.ts';

const params = z.object({
  workload: z.enum(['stateless', 'keyed', 'timers', 'window', 'rules']),
  events: z.int(),
  keys: z.int().default(100_000),
  keyPrefix: z.string().default('u'),
  splits: z.int().default(1),
});

const TIMEOUT_MS = 3000;
const RULES = 100;
const Rule = z.object({ id: z.int32(), threshold: z.int32(), every: z.int32() });
const Session = z.object({ count: z.int32(), last: z.int() });

export const WORKLOADS: Record<
  z.infer<typeof params>['workload'],
  (events: DataStream<Event>, job: Job) => DataStream<Out>
> = {
  stateless: (events) =>
    events
      .map(({ user, item, amount, ts }) => ({ user, item, price: amount * 3 + item, ts }))
      .filter(({ price }) => price >= 500)
      .map(({ user, item, price, ts }) => ({ user, a: item, b: price + 1, c: ts })),

  keyed: (events) =>
    events
      .keyBy((event) => event.user)
      .process('stats', {
        state: { stats: valueState(Stats) },
        processElement({ user, amount }, ctx, out: Collector<Out>) {
          const stats = ctx.state.stats.value() ?? { count: 0, total: 0, max: 0 };
          stats.count++;
          stats.total += amount;
          stats.max = Math.max(stats.max, amount);
          ctx.state.stats.update(stats);
          if (stats.count % 10 === 0) out.collect({ user, a: stats.count, b: stats.total, c: stats.max });
        },
      }),

  timers: (events) =>
    events
      .keyBy((event) => event.user)
      .process('timers', {
        state: { session: valueState(Session) },
        processElement({ user, ts }, ctx, out: Collector<Out>) {
          const session = ctx.state.session.value();
          let count = session?.count ?? 0;
          if (session) {
            const due = session.last + TIMEOUT_MS;
            ctx.timers.deleteEventTimeTimer(due);
            // It has timed out, but the watermark has not said so yet.
            if (ts > due) {
              out.collect({ user, a: count, b: due, c: 0 });
              count = 0;
            }
          }
          ctx.state.session.update({ count: count + 1, last: ts });
          ctx.timers.registerEventTimeTimer(ts + TIMEOUT_MS);
        },
        onTimer(time, ctx, out) {
          out.collect({ user: ctx.key, a: ctx.state.session.value()!.count, b: time, c: 0 });
          ctx.state.session.clear();
        },
      }),

  window: (events) =>
    events
      .keyBy((event) => event.user)
      .window(tumbling('10s'))
      .aggregate('window', {
        accumulator: Stats,
        create: () => ({ count: 0, total: 0, max: 0 }),
        add: ({ count, total, max }, { amount }) => ({
          count: count + 1,
          total: total + amount,
          max: Math.max(max, amount),
        }),
        result: ({ count, total, max }, { key, start }) => ({ user: key, a: count, b: total, c: start + max }),
      }),

  rules(events, job) {
    const generate = (id: number) => ({ id, threshold: 5000 + 10 * id, every: 1 + (id % 5) });
    return events
      .keyBy((event) => event.user)
      .connect(job.source('updates', generatorSource({ count: RULES, generate })).broadcast())
      .process('rules', {
        state: { counts: mapState(z.int32(), z.int32()), recent: listState(z.int32()) },
        broadcast: { rules: broadcastState(z.int32(), Rule) },
        processBroadcastElement: (rule, ctx) => ctx.broadcast.rules.put(rule.id, rule),
        processElement({ user, item, amount }, ctx, out: Collector<Out>) {
          const count = (ctx.state.counts.get(item % 16) ?? 0) + 1;
          ctx.state.counts.put(item % 16, count);
          const recent = ctx.state.recent.get();
          if (recent.push(amount) > 10) recent.shift();
          ctx.state.recent.update(recent);
          const total = recent.reduce((sum, each) => sum + each, 0);
          const rule = ctx.broadcast.rules.get(item % RULES)!;
          if (total > rule.threshold && count % rule.every === 0) out.collect({ user, a: rule.id, b: count, c: total });
        },
      });
  },
};

export default defineJob('bench', { params }, (job) => {
  const { workload, events: count, keys, keyPrefix, splits } = job.params;
  const source = generated({ count, splits, byKey: workload !== 'stateless' }, spreadOver(keys), (key, hash, i) =>
    eventOf(keyPrefix + key, hash, i),
  );
  WORKLOADS[workload](job.source('events', source, WATERMARKS), job).sink('sink', checksumSink());
});
