// The heap estimate of "drey size" beside a real restore: how much the process has grown, once garbage is collected.
import { execFileSync } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import * as drey from '../dist/index.js';
import { size } from '../dist/toolkit.js';

const { z, valueState, listState, mapState } = drey;
const Profile = z.object({ name: z.string(), email: z.string(), tags: z.array(z.string()), seen: z.date() });
const uuid = (i) => `${i.toString(16).padStart(8, '0')}-4e1f-4b7a-9c3d-${String(i * 7919).padStart(12, '0')}`;
const each = (count, act) => Array.from({ length: count }, (_, index) => act(index));

/** Keys (for --keys 5000000), the state, and how to fill it. */
const SHAPES = {
  numbers: [
    5e6,
    valueState(z.object({ count: z.int32(), total: z.int() })),
    (s, i) => s.update({ count: 1, total: i }),
  ],
  'texts and arrays': [
    2e6,
    valueState(Profile, { ttl: '7d' }),
    (s, i) =>
      s.update({
        name: `name ${i}`,
        email: `user.${i}@example.com`,
        tags: each(i % 5, (n) => `tag${n}`),
        seen: new Date(i),
      }),
  ],
  lists: [1e6, listState(z.number()), (s, i) => s.update(each(1 + (i % 40), (n) => n / 3))],
  maps: [1e6, mapState(z.string(), z.int32()), (s, i) => each(1 + (i % 12), (n) => s.put(`item-${n}`, n))],
  timers: [4e6, valueState(z.boolean()), (s, i, timers) => s.update(true) ?? timers.registerEventTimeTimer(i)],
};

function jobFor(shape, source) {
  const [, state, fill] = SHAPES[shape];
  return drey.defineJob('estimates', (job) => {
    job
      .source('ids', source, { watermarks: { timestamp: () => 0 } })
      .keyBy(shape === 'numbers' ? (i) => `u${i}` : uuid)
      .process('op', {
        state: { state },
        processElement: (i, ctx) => void fill(ctx.state.state, i, ctx.timers),
        onTimer() {},
      });
  });
}

async function residentAfterRestore(shape, from) {
  const idle = drey.generatorSource({ count: Infinity, ratePerSecond: 1, generate: () => undefined });
  const running = drey.startJob(jobFor(shape, idle), { from, fresh: true, onNotice() {} });
  await running.checkpoint();
  for (let round = 0; round < 3; round++) await setTimeout(300, globalThis.gc());
  console.log(process.memoryUsage.rss());
  await running.stop({ drain: true });
}

async function compare(shape, scale) {
  const resident = [];
  for (const [path, count] of [
    [`${shape} few`, 1000],
    [shape, Math.round(scale * SHAPES[shape][0])],
  ]) {
    const options = { savepoint: path, fresh: true, checkpointInterval: '1d', onNotice() {} };
    await drey.runJob(jobFor(shape, drey.generatorSource({ count, generate: (i) => i })), options);
    resident.push(Number(execFileSync(process.execPath, ['--expose-gc', import.meta.filename, shape, path])));
  }
  const { heapBytes } = (await size(shape)).total;
  console.log(
    JSON.stringify([`estimated heap: ${shape}`, 'MB', heapBytes / 1e6, (resident[1] - resident[0]) / 1e6, 'measured']),
  );
}

if (process.argv[3]) await residentAfterRestore(...process.argv.slice(2));
else for (const shape of Object.keys(SHAPES)) await compare(shape, process.argv[2] / 5e6);
