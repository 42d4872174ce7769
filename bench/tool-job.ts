// The state that the tools are timed on. It has the shape of one in a savepoint that Flink wrote, so that the same
// commands work on both formats. The stamps are spread over 1,000 seconds.
import { defineJob, generatorSource, migrator, valueState, z } from 'drey';

const params = z.object({ keys: z.int().default(0), version: z.int().default(1) });
const Item = z.object({ discount: z.number(), priceCents: z.int(), quantity: z.int32(), title: z.string() });
const ttl = { after: '1d', clock: 'event' } as const;

const doubled = migrator(Item, (item) => ({ ...item, quantity: 2 * item.quantity }));

export default defineJob('tool-job', { params }, (job) => {
  const { keys, version } = job.params;
  job
    .source('ids', generatorSource({ count: keys, generate: (id) => id }), {
      watermarks: { timestamp: (id) => (id * 7919) % 1_000_000 },
    })
    .keyBy((id) => `u${id}`)
    .process('sessions', {
      state: { viewing: valueState(Item, version === 1 ? { ttl } : { ttl, version, migrateFrom: { 1: doubled } }) },
      processElement(id, { state }) {
        state.viewing.update({ discount: 0.5, priceCents: id, quantity: id % 1000, title: `t${id % 100}` });
      },
    });
});
