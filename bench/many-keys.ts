// Gives so many keys a value, and then reads a sample of them back.
import { defineJob, generatorSource, valueState, z } from 'drey';

const params = z.object({ keys: z.int(), reads: z.int() });
const Stats = z.object({ count: z.int32(), total: z.int(), max: z.int32() });

export default defineJob('many-keys', { params }, (job) => {
  const { keys, reads } = job.params;
  const generate = (i: number) => ({ id: i < keys ? i : ((i - keys) * 7_919_993) % keys, isRead: i >= keys });
  job
    .source('ids', generatorSource({ count: keys + reads, generate }))
    .keyBy(({ id }) => `u${id}`)
    .process('stats', {
      state: { stats: valueState(Stats) },
      processElement({ id, isRead }, { state }) {
        if (!isRead) state.stats.update({ count: 1, total: id, max: id % 1000 });
        else if (state.stats.value()?.total !== id) throw new Error('The value is wrong.');
      },
    });
});
