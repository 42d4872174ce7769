// The level backend on real LevelDB, with room for a few keys, against the heap backend and against plain arithmetic.
import { deepStrictEqual } from 'node:assert';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import {
  aggregatingState,
  arraySource,
  defineJob,
  listState,
  mapState,
  reducingState,
  session,
  sliding,
  tumbling,
  valueState,
  z,
} from 'drey';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { visitKeys } from '../../../core/savepoint/jobs.fixture.ts';
import { runs, valueShapes } from '../../../core/schema/random.fixture.ts';
import { scratch } from '../../../core/scratch.fixture.ts';
import { seeded } from '../../checkpoints/simulation.fixture.ts';
import { outputOf, start, until, upTo } from '../../exchange/jobs.fixture.ts';
import { listSource } from '../../operators/source.fixture.ts';
import { startIn } from '../../run/start-job.ts';
import { unordered } from '../../testing/random.fixture.ts';
import { memoryDisk } from './disk.fixture.ts';

const LEVEL = { backend: 'level', cacheSize: '20kb' };
const random = seeded(1);
const EVENTS = upTo(1500).map((time) => ({ time, key: `k${random(2) ? random(40) : random(400)}` }));
const add = (a, b) => a + b;
const SUM = { accumulator: z.int(), create: () => 0, add: (sum, { time }) => sum + time, merge: add };

function everyKind(keyed) {
  const ttl = { after: 300, clock: 'event' };
  const read = ({ key, state }) => [
    key,
    ...[state.one.value(), state.brief.value(), state.list.get(), unordered([...state.map.entries()])],
    ...[state.sum.get(), state.folded.get()],
  ];
  return keyed.process('op', {
    state: {
      one: valueState(z.object({ time: z.int(), note: z.string().optional() })),
      brief: valueState(z.int(), { ttl }),
      list: listState(z.int(), { ttl }),
      map: mapState(z.string(), z.int(), { ttl: { ...ttl, refreshOnRead: true } }),
      sum: reducingState(z.int(), add),
      folded: aggregatingState({ ...SUM, result: String }),
    },
    processElement({ time }, ctx, out) {
      const { state, timers } = ctx;
      out.collect([time, ...read(ctx)]);
      const last = state.one.value();
      if (last && time % 3 === 0) timers.deleteEventTimeTimer(last.time + 200);
      timers.registerEventTimeTimer(time + 200);
      state.one.update({ time, note: time % 2 ? `é${time}` : undefined });
      state.brief.update(time);
      state.list.add(time);
      state.map.put(`m${time % 3}`, time);
      state.sum.add(time);
      state.folded.add({ time });
    },
    onTimer(time, ctx, out) {
      out.collect(['timer', time, ...read(ctx)]);
      if (time % 5 === 0) for (const each of Object.values(ctx.state)) each.clear();
    },
  });
}

const windows = (keyed) => {
  const result = (sum, { key, start, end }) => [key, start, end, sum];
  return keyed
    .window(sliding(450, 150))
    .aggregate('sliding', { ...SUM, result })
    .union(
      keyed.window(session(150)).aggregate('session', { ...SUM, result }),
      keyed
        .window(tumbling(600))
        .process('all', { process: (events, ctx, out) => out.collect([ctx.key, [...events]]) }),
    );
};

test.each([
  ['state of every kind, TTL and timers', everyKind],
  ['windows', windows],
])('%s give what the heap gives, also through savepoints of one backend restored on the other', async (_, operate) => {
  const at = scratch();
  const run = (count, options) => {
    const watermarks = { timestamp: ({ time }) => time };
    const source = arraySource(EVENTS.slice(0, count));
    return outputOf(
      (job) =>
        operate(
          job
            .source('in', source, { watermarks })
            .setParallelism(1)
            .keyBy(({ key }) => key),
        ),
      options,
    );
  };
  const expected = unordered(await run(1500, {}));
  expect(expected.length).toBeGreaterThan(1500);
  expect(unordered(await run(1500, { ...LEVEL, checkpointInterval: 100 }))).toEqual(expected);
  const inTurns = [
    await run(500, { ...LEVEL, savepoint: at('level'), parallelism: 2 }),
    await run(1000, { from: at('level'), savepoint: at('heap') }),
    await run(1500, { ...LEVEL, from: at('heap'), parallelism: 3 }),
  ];
  expect(unordered(inTurns.flat())).toEqual(expected);
});

test('values of any type come back from the disk as they were', async () => {
  const samples = valueShapes.chain((shape) => fc.tuple(fc.constant(shape), fc.array(shape.values, { minLength: 1 })));
  const property = fc.asyncProperty(samples, async ([{ schema }, values]) => {
    const state = { one: valueState(schema), list: listState(schema), map: mapState(z.int32(), schema) };
    const valueAt = (index) => values[index % values.length];
    const visit = ({ state }, index) => {
      if (index >= 100) return [state.one.value(), state.list.get(), state.map.get(1)];
      state.one.update(valueAt(index));
      state.list.addAll(values);
      state.map.put(1, valueAt(index));
    };
    const keys = [...upTo(100), ...upTo(100)];
    const results = await visitKeys({ state, keys, keySchema: z.int32(), visit }, { ...LEVEL, cacheSize: 1000 });
    deepStrictEqual(
      results.slice(100),
      upTo(100).map((index) => [valueAt(index), values, valueAt(index)]),
    );
  });
  await fc.assert(property, runs(8));
});

test('forEachKey visits each key once, on disk or not, and what it writes and clears stays so', async () => {
  const [events, rules] = [upTo(600), []];
  const build = (job) =>
    job
      .source('in', listSource({ events }))
      .keyBy((key) => key, z.int32())
      .connect(job.source('rules', listSource({ rules })).broadcast())
      .process('op', {
        state: { list: listState(z.int()), visits: valueState(z.int()) },
        processElement(key, { state }, out) {
          if (key % 3 > 0) state.list.addAll([key, key]);
          if (key % 3 < 2) state.visits.update(0);
          out.collect(key);
        },
        processBroadcastElement: (rule, ctx, out) =>
          ctx.forEachKey((key, state) => {
            out.collect([rule, key, state.visits.value() ?? 0, state.list.get()]);
            if (rule === 1) state.visits.update(7);
            if (rule === 2 && key % 2 === 1) for (const each of Object.values(state)) each.clear();
          }),
      });
  const running = start(build, { ...LEVEL, parallelism: 2 });
  await until(() => running.output.length === 600);
  await running.checkpoint();
  expect(existsSync(join(process.env.DREY_CHECKPOINT_DIR, 'test/level/0-0/CURRENT'))).toBe(true);
  for (const rule of upTo(4)) {
    running.output.length = 0;
    rules.push(rule);
    await until(() => running.output.length > 0);
    await running.checkpoint();
    const keys = events.filter((key) => rule < 3 || key % 2 === 0);
    const expected = keys.map((key) => [rule, key, rule > 1 ? 7 : 0, key % 3 > 0 ? [key, key] : []]);
    expect(running.output.sort((a, b) => a[1] - b[1])).toEqual(expected);
  }
});

test('a batch with more keys than the cache has room for loads each once, though time moves with every record', async () => {
  let reads = 0;
  const openDisk = () => {
    const disk = memoryDisk();
    return { ...disk, get: (key) => ++reads && disk.get(key) };
  };
  const job = defineJob('thrash', (job) => {
    job
      .source('in', arraySource(upTo(1200)), { watermarks: { timestamp: (time) => time } })
      .keyBy((time) => String(time % 400))
      .reduce('sum', add);
  });
  await startIn({ openDisk }, job, { ...LEVEL, cacheSize: '10kb' }).done;
  expect(reads).toBeGreaterThan(400);
  expect(reads).toBeLessThanOrEqual(1200);
});

test('processing-time timers of keys on disk fire once each, in order', async () => {
  let first;
  const build = (job) =>
    job
      .source('in', listSource({ keys: upTo(500) }))
      .keyBy((key) => key, z.int32())
      .process('op', {
        processElement(key, { timers }) {
          first ??= timers.currentProcessingTime() + 300;
          timers.registerProcessingTimeTimer(first + (key >> 3));
        },
        onTimer: (time, { key }, out) => out.collect([time - first, key]),
      });
  const running = start(build, LEVEL);
  await until(() => running.output.length >= 500);
  await running.stop();
  expect(running.output.map(([time]) => time)).toEqual(upTo(500).map((key) => key >> 3));
  expect(new Set(running.output.map(([, key]) => key)).size).toBe(500);
});
