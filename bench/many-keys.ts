// Gives so many keys a value, and then reads a sample of them back. Their stamps are spread over 1,000 seconds.
import { defineJob, generatorSource, migrator, valueState, z } from 'drey';

const params = z.object({ keys: z.int(), reads: z.int().default(0), version: z.int().default(1) });
const Stats = z.object({ count: z.int32(), total: z.int(), max: z.int32() });
const ttl = { after: '1d', clock: 'event' } as const;

const withMean = migrator(Stats, ({ count, total, max }) => ({ count, total, max, mean: total / count }));
const second = valueState(Stats.extend({ mean: z.number().optional() }), {
  ttl,
  version: 2,
  migrateFrom: { 1: withMean },
});

export default defineJob('many-keys', { params }, (job) => {
  const { keys, reads, version } = job.params;
  const generate = (i: number) => ({ id: i < keys ? i : ((i - keys) * 7_919_993) % keys, isRead: i >= keys });
  job
    .source('ids', generatorSource({ count: keys + reads, generate }), {
      watermarks: { timestamp: ({ id }) => (id * 7919) % 1_000_000 },
    })
    .keyBy(({ id }) => `u${id}`)
    .process('stats', {
      state: { stats: version === 2 ? second : valueState(Stats, { ttl }) },
      processElement({ id, isRead }, { state }) {
        if (!isRead) state.stats.update({ count: 1, total: id, max: id % 1000 });
        else if (state.stats.value()?.total !== id) throw new Error('The value is wrong.');
      },
    });
});
