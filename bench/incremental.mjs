// Checkpoints after 1% of the keys have changed. A pause is timed from outside: it is the longest gap between two records.
import { setTimeout } from 'node:timers/promises';
import { defineJob, generatorSource, startJob, valueState, z } from '../dist/index.js';

const [keys, ROUNDS] = [Number(process.argv[2]), 9];
let [allowed, changes, lastAt, longestGap] = [keys, 0, 0, 0];

// Between the changes, records keep coming, for one key.
const generate = () => (changes >= allowed ? 0 : changes++ < keys ? changes - 1 : Math.floor(Math.random() * keys));
const job = defineJob('incremental', (job) => {
  job
    .source('ids', generatorSource({ count: Infinity, generate }))
    .keyBy((id) => `u${id}`)
    .process('stats', {
      state: { stats: valueState(z.object({ count: z.int32(), total: z.int(), max: z.int32() })) },
      processElement(id, { state }) {
        const { count, total } = state.stats.value() ?? { count: 0, total: 0 };
        state.stats.update({ count: count + 1, total: total + (id % 977), max: id % 1000 });
        if (id === 0) longestGap = Math.max(longestGap, -lastAt + (lastAt = performance.now()));
      },
    });
});

const running = startJob(job, { checkpointInterval: '1d' });
const rounds = [];
for (let round = 0; round <= ROUNDS; round++, allowed += keys / 100) {
  do await setTimeout(100);
  while (changes < allowed);
  await setTimeout(100);
  longestGap = 0;
  rounds.push({ ...(await running.checkpoint()), longestGap });
}
await running.stop({ drain: true });

const [full, ...later] = rounds;
const shares = later.map(({ writtenBytes }) => (100 * writtenBytes) / full.writtenBytes);
const figures = [
  [`1% of ${keys / 1e6} million keys changed: most written`, '%', Math.max(...shares)],
  ['  longest pause', 'ms', Math.max(...later.map((round) => round.longestGap))],
  ['  longest pause in the first, full checkpoint', 'ms', full.longestGap],
];
for (const figure of figures) console.log(JSON.stringify(figure));
