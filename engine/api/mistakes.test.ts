// Each mistake fails with a hint that says what to write instead, before the job starts wherever it can be known then.
import {
  aggregatingState,
  arraySource,
  broadcastState,
  defineJob,
  generatorSource,
  outputTag,
  runJob,
  session,
  sliding,
  tumbling,
  valueState,
  z,
} from 'drey';
import { expect, test } from 'vitest';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';

const state = { count: valueState(z.int()) };
const COUNT = { accumulator: z.int(), create: () => 0, add: (count) => count + 1 };
const keyed = (stream) => stream.keyBy(String);
const processing = (processElement) => (stream) => keyed(stream).process('p', { processElement });

const reading = (batch) => ({ position: z.int(), splits: () => ['only'], open: () => ({ read: () => batch }) });
const collecting = {
  state: {
    all: aggregatingState({ accumulator: z.array(z.int()), create: () => [], add: (all, n) => all.push(n) && all }),
  },
  onError: outputTag('failed'),
  map: (_, ctx) => ctx.state.all.add('text'),
};

async function run(build) {
  let hasStarted = false;
  const source = () => generatorSource({ count: 3, generate: (i) => (hasStarted = true) && i });
  const job = defineJob('wrong', (job) => {
    build(job.source('plain', source()), job.source('timed', source(), { watermarks: { timestamp: Number } }), job);
  });
  const { message, hint } = await failureOf(() => runJob(job, { checkpointDir: scratch()() }));
  return { hasStarted, text: `${message} ${hint}`.replaceAll('\n', ' ') };
}

test.each([
  [
    'keyed state without keyBy',
    (s) => s.process('p', { state, processElement() {} }),
    /state "count" needs a key.*Call keyBy/,
  ],
  ['the same in a rich map', (s) => s.map('m', { state, map: String }), /needs a key.*Call keyBy/],
  ['a window without keyBy', (s) => s.window(tumbling(1)), /needs a key.*Call keyBy/],
  ['state without a uid', (s) => keyed(s).map({ state, map: String }), /no uid.*Write map\('uid'/],
  ['a repeated uid', (s) => s.sink('Timed', { write() {} }), /taken by source "timed".*give each operator its own/],
  [
    'a window without watermarks',
    (s) => keyed(s).window(tumbling(1)).aggregate('w', COUNT),
    /needs event time.*watermarks: \{/,
  ],
  [
    'a union that is partly without',
    (s, t) => keyed(t.union(s)).window(tumbling(1)).aggregate('w', COUNT),
    /needs event time/,
  ],
  [
    'a join without',
    (s, t) =>
      keyed(t)
        .intervalJoin(keyed(s), { from: 0, to: 1 })
        .process('j', { processElement() {} }),
    /needs event time/,
  ],
  [
    'an event TTL without',
    (s) => keyed(s).map('m', { state: { a: valueState(z.int(), { ttl: { after: 1, clock: 'event' } }) }, map: String }),
    /TTL of state "a" needs event time/,
  ],
  [
    'a misspelled TTL option',
    () => valueState(z.int(), { ttl: { after: 1, refresh: true } }),
    /no option "refresh".*refreshOnRead/,
  ],
  [
    'a misspelled method',
    (s) => keyed(s).process('p', { processElement() {}, ontimer() {} }),
    /"ontimer".*Write onTimer/,
  ],
  [
    'a misplaced option',
    (_, t) =>
      keyed(t)
        .window(tumbling(1))
        .aggregate('w', { ...COUNT, late: 'drop' }),
    /option of window/,
  ],
  ['an option too many', (s) => s.map('m', String, { onError: outputTag('x') }), /ignore its last argument/],
  ['an async map', (s) => s.map(async () => {}), /returns a promise.*mapAsync/],
  ['an async process function', processing(async () => {}), /returns a promise.*mapAsync/],
  ['a sliding window without merge', (_, t) => keyed(t).window(sliding(10, 5)).aggregate('w', COUNT), /Add merge/],
  ['a session without merge', (_, t) => keyed(t).window(session(5)).aggregate('w', COUNT), /Add merge/],
  ['an onError that nothing reads', (s) => s.map(String, { onError: outputTag('lost') }), /would be lost.*sideOutput/],
  [
    'a late output that nothing reads',
    (_, t) =>
      keyed(t)
        .window(tumbling(1), { late: outputTag('lost') })
        .aggregate('w', COUNT),
    /would be lost/,
  ],
  ['a side output of the wrong operator', (s) => s.map(String).sideOutput(outputTag('x')), /right after the operator/],
  [
    'inputs with different keys',
    (s, t) =>
      keyed(s)
        .connect(t.keyBy(Number, z.int32()))
        .process('p', { processElement1() {}, processElement2() {} }),
    /one schema/,
  ],
  [
    'a source that waits for itself',
    (s) => s.connect(s.broadcast()).process('p', { processElement() {}, processBroadcastElement() {} }),
    /wait: false/,
  ],
  [
    'broadcast state without a broadcast',
    (s) => s.process('p', { broadcast: { a: broadcastState(z.int(), z.int()) }, processElement() {} }),
    /needs a broadcast input/,
  ],
  ['a duration that is none', () => tumbling('soon'), /'soon', not a duration.*'90s'/],
])('%s is refused before the job starts', async (_, build, text) => {
  expect(await run(build)).toEqual({ hasStarted: false, text: expect.stringMatching(text) });
});

test.each([
  ['a missing key', (s) => s.keyBy(() => undefined).map({ map: String }), /the key is missing.*Filter out/s],
  ['a key of another type', (s) => s.keyBy(Number).map({ map: String }), /keyBy\(select, z.int32\(\)\)/],
  ['a promise from a plain function', (s) => s.map((n) => Promise.resolve(n)), /returns a promise.*mapAsync/s],
  ['a promise from a filter', (s) => s.filter(() => Promise.reject(new Error('unheard'))), /returns a promise/],
  ['a promise from processElement', processing(() => Promise.resolve()), /returns a promise/],
  [
    'an event timer without watermarks',
    processing((_, ctx) => ctx.timers.registerEventTimeTimer(1)),
    /needs event time.*watermarks/s,
  ],
  ['ctx.timestamp without watermarks', processing((_, ctx) => ctx.timestamp), /needs event time/],
  [
    'a timer that is no number',
    processing((_, ctx) => ctx.timers.registerProcessingTimeTimer(Number.NaN)),
    /Pass milliseconds/,
  ],
  [
    'a batch with no position',
    (_s, _t, job) => job.source('own', reading({ records: [1] })),
    /Return \{ records, position \}/,
  ],
  ['an array for a batch', (_s, _t, job) => job.source('own', reading([1])), /read\(\) gave \[ 1 \]/],
  [
    'a bad element in a growing accumulator',
    (s) =>
      keyed(s)
        .map('m', collecting)
        .sideOutput(collecting.onError)
        .sink('x', { write() {} }),
    /before you add it/,
  ],
  ['a string from flatMap', (s) => s.flatMap(String), /Return an array/],
  [
    'a value that does not fit',
    (s) => keyed(s).map('m', { state, map: (_, ctx) => ctx.state.count.update(0.5) }),
    /map "m", key '0'.*state "count"/,
  ],
])('%s fails the job at its first record', async (_, build, text) => {
  expect((await run(build)).text).toMatch(text);
});

test('workers that declare different state are refused', async () => {
  let builds = 0;
  const job = defineJob('odd', (job) => {
    const state = { seen: valueState(z.int(), { ttl: ++builds }) };
    job
      .source('in', arraySource(['a']))
      .keyBy(String)
      .process('op', { state, processElement() {} });
  });
  await expect(runJob(job, { parallelism: 2 })).rejects.toThrow('different state in process "op"');
});
