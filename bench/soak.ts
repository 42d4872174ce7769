// Keys come and go for ever. Only a TTL removes their value and map state, so a leak anywhere shows as growth.
import { type Collector, defineJob, generatorSource, mapState, valueState, z } from 'drey';
import { checksumSink, eventOf, fmix32, type Out, Stats, WATERMARKS } from './events.ts';
import { WORKLOADS } from './workloads.ts';

const params = z.object({ minutes: z.number(), rate: z.int().default(20_000) });

const [RECORDS_PER_KEY, ACTIVE_SECONDS, TIMER_MS] = [10, 10, 30_000];
const ttl = { after: '2m', clock: 'event' } as const;

export default defineJob('soak', { params }, (job) => {
  const { minutes, rate } = job.params;
  const activeKeys = Math.ceil((ACTIVE_SECONDS * rate) / RECORDS_PER_KEY);
  const generate = (i: number) => {
    const hash = fmix32(i);
    const key = Math.floor(i / RECORDS_PER_KEY) + ((hash >>> 0) % activeKeys);
    return { ...eventOf(`visitor-${key}`, hash, i), ts: Math.floor((1000 * i) / rate) };
  };
  const count = Math.round(60 * minutes * rate);
  const events = job.source('events', generatorSource({ count, generate, ratePerSecond: rate }), WATERMARKS);

  const visits = events
    .keyBy((event) => event.user)
    .process('visits', {
      state: { stats: valueState(Stats, { ttl }), items: mapState(z.int32(), z.int32(), { ttl }) },
      processElement({ item, amount, ts }, { state, timers }) {
        const { count, total, max } = state.stats.value() ?? { count: 0, total: 0, max: 0 };
        if (count === 0) timers.registerEventTimeTimer(ts + TIMER_MS);
        state.stats.update({ count: count + 1, total: total + amount, max: Math.max(max, amount) });
        state.items.put(item % 4, (state.items.get(item % 4) ?? 0) + 1);
      },
      onTimer(time, { key, state }, out: Collector<Out>) {
        out.collect({ user: key, a: state.stats.value()!.total, b: state.items.get(0) ?? 0, c: time });
      },
    });
  visits.union(WORKLOADS.window(events, job)).sink('sink', checksumSink());
});
