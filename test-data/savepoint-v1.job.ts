// The job that wrote savepoint-v1, with: drey run savepoint-v1.job.ts --savepoint savepoint-v1
// That folder is never written again. It proves that later versions of drey still read format 1.
import { bytes, decimal, defineJob, generatorSource, listState, mapState, valueState, z } from 'drey';

const Everything = z.object({
  string: z.string(),
  boolean: z.boolean(),
  number: z.number(),
  int32: z.int32(),
  uint32: z.uint32(),
  int: z.int(),
  int64: z.bigint(),
  uint64: z.uint64(),
  decimal: decimal(30, 2),
  date: z.date(),
  bytes: bytes(),
  enum: z.enum(['on', 'off']),
  optional: z.string().optional(),
  nullable: z.string().nullable(),
  nullish: z.array(z.int32().nullish()),
  tuple: z.tuple([z.string(), z.int32()]),
  set: z.set(z.string()),
  record: z.record(z.string(), z.int32()),
  map: z.map(z.int32(), z.string()),
  mapByDate: z.map(z.date(), z.string()),
  union: z.array(
    z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('circle'), size: z.number() }),
      z.object({ kind: z.literal('label'), size: z.string() }),
    ]),
  ),
  json: z.unknown(),
});

export const everything: z.infer<typeof Everything> = {
  string: 'Zoë東京😀 \ud83d',
  boolean: true,
  number: -0.5,
  int32: -7,
  uint32: 2 ** 32 - 1,
  int: Number.MAX_SAFE_INTEGER,
  int64: -(2n ** 63n),
  uint64: 2n ** 64n - 1n,
  decimal: '-1234567890123456789012345678.90',
  date: new Date('2020-02-29T12:00:00.001Z'),
  bytes: new Uint8Array([0, 255]),
  enum: 'off',
  nullable: null,
  nullish: [1, null, undefined],
  tuple: ['eu', 42],
  set: new Set(['a', 'b']),
  record: { x: 1 },
  map: new Map([[1, 'one']]),
  mapByDate: new Map([[new Date(0), 'epoch']]),
  union: [
    { kind: 'circle', size: 1.5 },
    { kind: 'label', size: 'XL' },
  ],
  json: { at: new Date(0), big: 2n ** 70n, list: [1, 'two', null] },
};

export default defineJob('everything', (job) => {
  const count = Number(job.params.count ?? 3);
  job
    .source('events', generatorSource({ count, generate: (i) => ({ user: i % 2 ? 'bob' : 'alice', at: 1000 * i }) }), {
      watermarks: { timestamp: (event) => event.at },
    })
    .keyBy((event) => event.user)
    .process('users', {
      state: {
        latest: valueState(Everything),
        times: listState(z.int(), { ttl: { after: '1h', clock: 'event' } }),
        visits: mapState(z.string(), z.int32(), { version: 2 }),
      },
      processElement({ at }, { state, timers }) {
        if (!state.latest.value()) state.latest.update(everything);
        state.times.add(at);
        state.visits.put('home', (state.visits.get('home') ?? 0) + 1);
        timers.registerEventTimeTimer(at + 60_000);
        timers.registerProcessingTimeTimer(Date.UTC(3000, 0));
      },
      onTimer() {},
    });
});
