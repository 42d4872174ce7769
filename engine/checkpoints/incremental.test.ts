import { readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { listState, mapState, valueState, z } from 'drey';
import { openSavepoint } from 'drey/toolkit';
import { expect, test } from 'vitest';
import { rowsOf } from '../../core/savepoint/jobs.fixture.ts';
import { localStorage } from '../../formats/storage.ts';
import { start, until, upTo } from '../exchange/jobs.fixture.ts';
import { chunksIn, JobFolder } from './job-folder.ts';
import { seeded } from './simulation.fixture.ts';

const BACKENDS = [{ backend: 'heap' }, { backend: 'level', cacheSize: '200kb', parallelism: 2 }];

/** Starts a keyed function. `apply(changes)` feeds it some, and takes a checkpoint once it has read them. */
function changing(fn, options, log = []) {
  let position = log.length;
  const read = (next) => (limit) => {
    const records = log.slice(next, next + limit);
    return { records, position: (position = next += records.length) };
  };
  const source = { position: z.int(), splits: () => ['log'], open: (_, next = 0) => ({ read: read(next) }) };
  const build = (job) =>
    job
      .source('in', source)
      .keyBy(({ key }) => key, z.int32())
      .process('op', fn);
  const running = start(build, { checkpointInterval: '1h', ...options });
  const apply = async (changes) => {
    for (const change of changes) log.push(change);
    await Promise.race([running.done, until(() => position === log.length)]);
    return running.checkpoint();
  };
  return { running, apply };
}

const SETTER = {
  state: { one: valueState(z.number()) },
  processElement: ({ value }, { state }) => state.one.update(value),
};

test.each([BACKENDS[0], { ...BACKENDS[1], cacheSize: '5mb' }])(
  'with 1% of the keys changed, a checkpoint writes under 3% of the full size (%o)',
  async (options) => {
    const [random, keys] = [seeded(1), 100_000];
    const { apply } = changing(SETTER, options);
    const full = await apply(upTo(keys).map((key) => ({ key, value: random(2 ** 30) / 7 })));
    expect(full.writtenBytes).toBe(full.storedBytes);
    const shares = [];
    for (let round = 0; round < 4; round++) {
      const report = await apply(upTo(keys / 100).map(() => ({ key: random(keys), value: random(2 ** 30) / 7 })));
      shares.push(report.writtenBytes / full.storedBytes);
    }
    expect(Math.max(...shares), String(shares)).toBeLessThan(0.03);
  },
);

test.each(BACKENDS)('chunks and stored size stay bounded over many checkpoints (%o)', async (options) => {
  const [random, keys] = [seeded(2), 4000];
  const { apply } = changing(SETTER, options);
  const change = (key) => ({ key, value: random(2 ** 30) / 7 });
  const full = await apply(upTo(keys).map(change));
  for (let round = 0; round < 60; round++) {
    const { path, storedBytes } = await apply(upTo(round % 2 ? 400 : 5).map(() => change(random(keys))));
    const [state] = (await openSavepoint(path)).inspect().operators.find(({ uid }) => uid === 'op').states;
    expect(state).toMatchObject({ name: 'one', rows: keys });
    expect(state.chunks).toBeLessThan(40);
    expect(storedBytes).toBeLessThan(2.5 * full.storedBytes);
  }
});

const EVERY_KIND = {
  state: { one: valueState(z.int()), list: listState(z.int()), map: mapState(z.int32(), z.int()) },
  processElement({ value }, { state, timers }) {
    if (value % 4 === 0) {
      for (const each of state.list.get()) timers.deleteProcessingTimeTimer(FAR + each);
      for (const each of Object.values(state)) each.clear();
      return;
    }
    state.one.update(value);
    state.list.add(value);
    state.map.put(value % 3, value);
    timers.registerProcessingTimeTimer(FAR + value);
  },
  onTimer() {},
};
const FAR = 2 ** 46;

function modelOf(log) {
  const lists = new Map();
  for (const { key, value } of log)
    value % 4 === 0 ? lists.delete(key) : lists.set(key, [...(lists.get(key) ?? []), value]);
  const lines = [...lists].flatMap(([key, list]) => [
    `one ${key} ${list.at(-1)}`,
    ...list.flatMap((value, position) => [`list ${key} ${position} ${value}`, `_timers ${key} ${FAR + value}`]),
    ...[...new Map(list.map((value) => [value % 3, value]))].map((entry) => `map ${key} ${entry.join(' ')}`),
  ]);
  return lines.sort();
}

async function contentsOf(path) {
  const lines = [];
  for (const table of ['one', 'list', 'map', '_timers']) {
    for (const { key, position, map_key, value, timestamp } of await rowsOf(path, `op.${table}`)) {
      lines.push(
        [table, key, position, map_key, value, timestamp?.getTime()].filter((cell) => cell !== undefined).join(' '),
      );
    }
  }
  return lines.sort();
}

test.each(BACKENDS)('each retained checkpoint equals a model, and no other file is left (%o)', async (options) => {
  const [random, log, models] = [seeded(3), [], new Map()];
  let { running, apply } = changing(EVERY_KIND, options, log);
  for (let round = 0; round < 16; round++) {
    const changes = upTo(round % 8 ? random(300) : 2000).map((i) => ({ key: random(1500), value: log.length + i }));
    const { path, number } = await apply(changes);
    const folder = new JobFolder(localStorage, dirname(path));
    models.set(number, modelOf(log));
    const { checkpoints } = await folder.read();
    expect(checkpoints).toEqual([number - 2, number - 1, number].filter((each) => each > 0));
    expect(await contentsOf(folder.pathOf(checkpoints[0]))).toEqual(models.get(checkpoints[0]));
    if (round % 8 !== 7) continue;

    models.set((await running.stop()).checkpoint.number, modelOf(log));
    const retained = (await folder.read()).checkpoints;
    for (const each of retained) expect(await contentsOf(folder.pathOf(each))).toEqual(models.get(each));
    const needed = new Set(retained.flatMap((each) => chunksIn(folder.manifestOf(each))).map(({ file }) => file));
    expect(new Set(readdirSync(join(folder.path, 'chunks')).map((name) => `chunks/${name}`))).toEqual(needed);
    // As a crash leaves them: written for checkpoints that never came to be.
    for (const first of [number + 2, 999]) writeFileSync(join(folder.path, 'chunks', `${first}-0-0.arrow`), 'half');
    ({ running, apply } = changing(EVERY_KIND, { ...options, parallelism: 3 }, log));
  }
});
