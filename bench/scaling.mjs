// Costs that must not grow with the size of the state. Prints one JSON line for each: name, unit, figure.
import {
  broadcastState,
  defineJob,
  generatorSource,
  listState,
  mapState,
  runJob,
  sliding,
  startJob,
  z,
} from '../dist/index.js';

const report = (...figure) => console.log(JSON.stringify(figure));
const numbers = (count) => generatorSource({ count, generate: (i) => i });

async function nanosEach(count, build) {
  const job = defineJob('scaling', (job) =>
    build(job.source('in', numbers(count), { watermarks: { timestamp: (i) => i / 1000 } })),
  );
  return (1e9 * (await runJob(job)).seconds.running) / count;
}

for (const windows of [1, 10, 100]) {
  const count = { accumulator: z.int(), create: () => 0, add: (count) => count + 1, merge: (a, b) => a + b };
  const build = (stream) =>
    stream
      .keyBy((i) => i % 100, z.int32())
      .window(sliding(100 * windows, 100))
      .aggregate('w', count);
  report(`a record in ${windows} sliding windows`, 'ns', await nanosEach(10e6, build));
}

for (const size of [100, 100_000]) {
  const each = (state, map) => nanosEach(10e6, (stream) => stream.keyBy(() => 'one').map('m', { state, map }));
  const append = (i, { state }) => (i % size === 0 ? state.list.clear() : state.list.add(i));
  const read = (i, { state }) => (i < size ? state.map.put(i, i) : state.map.get((i * 7919) % size));
  report(`appending to a list of up to ${size}`, 'ns', await each({ list: listState(z.int()) }, append));
  report(`reading from a map of ${size}`, 'ns', await each({ map: mapState(z.int(), z.int()) }, read));
}

// Records are due at a fixed rate, and each is timed from when it was due, so a pause counts against all that it delays.
// They begin once the entries have been loaded and are in a checkpoint. Later checkpoints come at the default interval.
const [ENTRIES, RATE, SECONDS, UPDATES_PER_SECOND] = [1_200_000, 50_000, 30, 1000];
const delays = new Float64Array(RATE * SECONDS);
let startedAt;

const paced = (loaded, rate) => ({
  position: z.int(),
  splits: () => ['only'],
  open: (_, next = 0) => ({
    async read() {
      if (next >= loaded + rate * SECONDS) return undefined;
      if (loaded === 0) startedAt ??= await running.checkpoint().then(() => performance.now());
      const due = () =>
        loaded + (startedAt === undefined ? 0 : Math.floor(((performance.now() - startedAt) * rate) / 1000));
      while (next >= due()) await new Promise((resolve) => setTimeout(resolve, 1));
      const length = Math.min(due(), loaded + rate * SECONDS, next + 1000) - next;
      return { records: Array.from({ length }, () => next++), position: next, caughtUp: next >= loaded };
    },
  }),
});

const lookUps = defineJob('scaling', (job) => {
  job
    .source('records', paced(0, RATE))
    .connect(job.source('updates', paced(ENTRIES, UPDATES_PER_SECOND)).broadcast())
    .process('look-up', {
      broadcast: { entries: broadcastState(z.int32(), z.object({ version: z.int(), text: z.string() })) },
      processBroadcastElement(version, { broadcast }) {
        const text = Buffer.alloc(1200, String(version)).toString('latin1');
        broadcast.entries.put((version * 7919) % ENTRIES, { version, text });
      },
      processElement(i, { broadcast }) {
        if (broadcast.entries.get((i * 104_729) % ENTRIES).text.length !== 1200) throw new Error('A wrong entry.');
        delays[i] = performance.now() - (startedAt + (1000 * (i + 1)) / RATE);
      },
    });
});
const running = startJob(lookUps);
await running.done;
delays.sort();
for (const share of [50, 99]) {
  report(`1.2 million broadcast entries: p${share} delay`, 'ms', delays[Math.floor((delays.length * share) / 100)]);
}
