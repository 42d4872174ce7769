// The workloads of FlinkBench.java, written as any job would be: with the public API and default settings.
import { type Collector, type DataStream, defineJob, generatorSource, type Sink, valueState, z } from 'drey';

const params = z.object({
  workload: z.enum(['stateless', 'keyed', 'timers']),
  events: z.int(),
  keys: z.int().default(100_000),
  keyPrefix: z.string().default('u'),
});

type Event = { user: string; item: number; amount: number; ts: number };
type Out = { user: string; a: number; b: number; c: number };

const TIMEOUT_MS = 3000;
const Stats = z.object({ count: z.int32(), total: z.int(), max: z.int32() });
const Session = z.object({ count: z.int32(), last: z.int() });

function fmix32(input: number): number {
  const first = Math.imul(input ^ (input >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

const WORKLOADS: Record<z.infer<typeof params>['workload'], (events: DataStream<Event>) => DataStream<Out>> = {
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
};

/** Prints `outputs:sum` when it closes. */
function checksumSink(): Sink<Out> {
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

export default defineJob('bench', { params }, (job) => {
  const { workload, events: count, keys, keyPrefix } = job.params;
  const generate = (i: number): Event => {
    const hash = fmix32(i);
    return {
      user: keyPrefix + ((hash >>> 0) % keys),
      item: (hash >>> 7) % 500,
      amount: (hash >>> 11) % 1000,
      ts: Math.floor(i / 100),
    };
  };
  const events = job.source('events', generatorSource({ count, generate }), {
    watermarks: { timestamp: (event) => event.ts },
  });
  WORKLOADS[workload](events).sink('sink', checksumSink());
});
