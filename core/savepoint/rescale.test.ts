import { arraySource, broadcastState, listState, operatorListState, unionListState, valueState, z } from 'drey';
import { openSavepoint } from 'drey/toolkit';
import { expect, test } from 'vitest';
import { seeded } from '../../engine/checkpoints/simulation.fixture.ts';
import { ascending, outputOf, start, until, upTo } from '../../engine/exchange/jobs.fixture.ts';
import { listSource } from '../../engine/operators/source.fixture.ts';
import { failureOf, scratch } from '../scratch.fixture.ts';
import { rowsOf } from './jobs.fixture.ts';

/** Sums the numbers below `count` by their last two digits. */
const summing = (count, maxParallelism) => (job) => {
  const sums = job
    .source('in', arraySource(upTo(count)))
    .keyBy((i) => String(i % 100))
    .reduce('sum', (a, b) => a + b);
  return maxParallelism ? sums.setMaxParallelism(maxParallelism) : sums;
};

test('saved at a max parallelism of 128, a restore at 256 is refused, naming both', async () => {
  const at = scratch();
  await outputOf(summing(100), { savepoint: at('sp') });
  for (const restore of [
    () => outputOf(summing(100, 256), { from: at('sp') }),
    () => outputOf(summing(100), { from: at('sp') }, { maxParallelism: 256 }),
  ]) {
    expect(await failureOf(restore)).toMatchObject({
      code: 'RESTORE_REFUSED',
      message: expect.stringMatching(/"sum".*128.*256/),
    });
  }
});

test("an operator's max parallelism is saved, outlives its setting, and bounds its subtasks", async () => {
  const at = scratch();
  await outputOf(summing(100, 3), { savepoint: at('sp'), parallelism: 2 });
  const { operators } = (await openSavepoint(at('sp'))).inspect();
  expect(operators.find(({ uid }) => uid === 'sum')).toMatchObject({ parallelism: 2, maxParallelism: 3 });
  const output = await outputOf(summing(200), { from: at('sp'), parallelism: 3 });
  expect(ascending(output)).toEqual(upTo(100).map((i) => 2 * i + 100));
  const refusalOf = async (...given) => (await failureOf(() => outputOf(...given))).message;
  expect(await refusalOf(summing(200), { from: at('sp'), parallelism: 4 })).toMatch(/of 3, so it cannot run at 4/);
  expect(await refusalOf(summing(200, 3), { parallelism: 4 })).toMatch(/is 4, above its max parallelism of 3/);
});

/** Runs `visit(ctx)` once on each subtask, and gives the results in their order. Each run needs a `split` of its own. */
async function onEachSubtask(split, declared, visit, options) {
  const build = (job) =>
    job
      .source('in', listSource({}, once(split, upTo(options.parallelism))))
      .setParallelism(1)
      .rebalance()
      .connect(job.source('rules', listSource({}, once(split, [split]))).broadcast())
      .process('op', {
        ...declared,
        processBroadcastElement: (rule, { broadcast }) => broadcast.rules?.put(rule, broadcast.rules.size),
        processElement: (index, ctx, out) => out.collect([index, visit(ctx, index)]),
      });
  return (await outputOf(build, options)).sort(([a], [b]) => a - b).map(([, result]) => result);
}

const once = (split, records) => ({ ...arraySource(records), splits: () => [split] });

test('two lists of 6 and an empty one go from 1 subtask to 3, stay put at 3, and come back whole', async () => {
  const at = scratch();
  const state = Object.fromEntries(['a', 'none', 'b'].map((name) => [name, operatorListState(z.int32())]));
  const read = ({ state }) => [state.a.get(), state.none.get(), state.b.get()];
  const run = (name, from, parallelism, visit = read) =>
    onEachSubtask(name, { state }, visit, { from: from && at(from), savepoint: at(name), parallelism });
  await run('one', undefined, 1, ({ state }) => [state.a.update(upTo(6)), state.b.update(upTo(12).slice(6))]);
  const thirds = [0, 2, 4].map((first) => [[first, first + 1], [], [first + 6, first + 7]]);
  expect(await run('three', 'one', 3)).toEqual(thirds);
  await run('uneven', 'three', 3, ({ state }, index) => index === 2 && state.none.update([1, 2, 3]));
  expect(await run('same', 'uneven', 3)).toEqual(thirds.with(2, thirds[2].with(1, [1, 2, 3])));
  expect(await run('back', 'three', 1)).toEqual([[upTo(6), [], upTo(12).slice(6)]]);
});

test('every subtask gets all of union state, and one copy of broadcast state', async () => {
  const at = scratch();
  const declared = {
    state: { all: unionListState(z.int32()) },
    broadcast: { rules: broadcastState(z.string(), z.int32()) },
  };
  await onEachSubtask('a', declared, ({ state }, index) => state.all.add(index), {
    savepoint: at('a'),
    parallelism: 2,
  });
  const read = ({ state, broadcast }) => [state.all.get(), Object.fromEntries(broadcast.rules.entries())];
  const seen = await onEachSubtask('b', declared, read, { from: at('a'), savepoint: at('b'), parallelism: 3 });
  expect(seen).toEqual(Array(3).fill([[0, 1], { a: 0, b: 1 }]));
  expect(await rowsOf(at('b'), 'op.all')).toHaveLength(6);
  expect(await rowsOf(at('b'), 'op.rules')).toHaveLength(2);
});

test.each([1, 2, 3])('keyed state and timers follow their keys through random rescales (seed %d)', async (seed) => {
  const [at, random] = [scratch(), seeded(seed)];
  const events = upTo(1200).map((time) => ({ time, key: { site: `s${random(20)}`, sensor: random(9) } }));
  const maxParallelism = [5, 128, 1000][seed - 1];
  const build = (count, options) => (job) =>
    job
      .source('in', arraySource(events.slice(0, count)), { watermarks: { timestamp: ({ time }) => time } })
      .setParallelism(1) // with one sender, watermarks are exact to the record
      .keyBy(({ key }) => key, z.object({ site: z.string(), sensor: z.int32() }))
      .process('op', {
        state: { count: valueState(z.int(), options), times: listState(z.int(), options) },
        processElement({ time }, { state, timers }) {
          state.count.update((state.count.value() ?? 0) + 1);
          state.times.add(time);
          timers.registerEventTimeTimer(time + 400);
        },
        onTimer: (time, { key, state }, out) => out.collect([time, key, state.count.value(), state.times.get()]),
      });
  const output = [];
  for (let run = 1; run <= 6; run++) {
    const options = { parallelism: 1 + random(5), savepoint: at(`${run}`), drain: run === 6 };
    const from = run > 1 ? at(`${run - 1}`) : undefined;
    output.push(
      ...(await outputOf(
        build(200 * run, { ttl: random(2) ? '1d' : undefined }),
        { ...options, from },
        { maxParallelism },
      )),
    );
  }
  const expected = events.map(({ time, key }) => {
    const times = events
      .filter((other) => other.key.site === key.site && other.key.sensor === key.sensor)
      .map((other) => other.time)
      .filter((other) => other <= time + 401);
    return [time + 400, key, times.length, times];
  });
  expect(output.sort(([a], [b]) => a - b)).toEqual(expected);
});

test.each([
  [1, 3],
  [3, 2],
])('calls under way at %d subtasks are made again at %d, and no watermark overtakes them', async (before, after) => {
  const started = new Set();
  const build = (call) => (job) =>
    job
      .source('in', listSource({ p0: upTo(90) }), { watermarks: { timestamp: (time) => time } })
      .rebalance()
      .mapAsync('call', call, { ordered: false })
      .keyBy(String)
      .process('check', {
        processElement: (time, { timers }, out) => out.collect(time > timers.currentWatermark() ? time : -1),
      });
  const hangs = (time) => (started.add(time) && time % 4 === 1 ? new Promise(() => {}) : Promise.resolve(time));
  const first = start(build(hangs), { parallelism: before });
  await until(() => started.size === 90 && first.output.length === 67);
  const { checkpoint } = await first.stop();
  expect(await rowsOf(checkpoint.path, 'call.in_flight')).toHaveLength(23);
  const slowly = (time) => new Promise((resolve) => setTimeout(resolve, (90 - time) / 3, time));
  const second = start(build(slowly), { parallelism: after });
  await second.stop({ drain: true });
  expect(ascending([...first.output, ...second.output])).toEqual(upTo(90));
});
