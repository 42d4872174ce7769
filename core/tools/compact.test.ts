import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { start, until } from '../../engine/exchange/jobs.fixture.ts';
import { listState, mapState, valueState, z } from '../../index.ts';
import { testFunction, testJob } from '../../testing.ts';
import { check, compact, diff, edit, openSavepoint, verify } from '../../toolkit.ts';
import { rowsOf, visitKeys } from '../savepoint/jobs.fixture.ts';
import { runs } from '../schema/random.fixture.ts';
import {
  afterHistory,
  between,
  declaring,
  everyKind,
  folders,
  histories,
  linesIn,
  saved,
  upTo,
} from './tools.fixture.ts';

const HOUR = 3_600_000;
const ttls = fc.option(fc.record({ after: between(1, 80), clock: fc.constantFrom('processing', 'event') }), {
  nil: undefined,
  freq: 4,
});

test('compacting leaves what a job would save after a restore at that time', async () => {
  const next = folders();
  onTestFinished(() => vi.restoreAllMocks());
  const property = fc.asyncProperty(
    histories,
    ttls,
    ttls,
    between(0, 40),
    fc.boolean(),
    async (history, ttl, other, later, isNow) => {
      const [from, out] = [await afterHistory(history, { ttl }), next()];
      // Without a time, the event clock is the saved watermark.
      const at = from.contents.createdAt + later;
      vi.spyOn(Date, 'now').mockReturnValue(at);
      const names = other ? ['one', 'list', 'map', 'sum', 'rules'] : [];
      await compact(from, out, {
        at: isNow ? undefined : at,
        ttl: Object.fromEntries(names.map((name) => [`op.${name}`, other])),
      });
      const job = await testJob(everyKind({ ttl: other ?? ttl }), { from, now: at });
      if (!isNow) for (const source of ['in', 'rules']) job.watermark(source, at);
      expect(await linesIn(out)).toEqual(await linesIn(await job.snapshot()));
      expect(await verify(out)).toMatchObject({ ok: true });
    },
  );
  await fc.assert(property, runs(40));
});

test('a checkpoint with dead rows becomes a smaller savepoint of the same state, and can be edited', async () => {
  const [next, log] = [folders(), []];
  let position = 0;
  const read = (limit) => {
    const records = log.slice(position, position + limit);
    return { records, position: (position += records.length) };
  };
  const state = { list: listState(z.int32(), { ttl: { after: 2500, clock: 'event' } }) };
  const build = (job) =>
    job
      .source(
        'in',
        { position: z.int(), splits: () => ['log'], open: () => ({ read }) },
        { watermarks: { timestamp: (n) => n } },
      )
      .keyBy((n) => (n < 2000 ? n % 1000 : (n * 7) % 1000), z.int32())
      .process('op', { state, processElement: (n, ctx) => ctx.state.list.add(n) });
  const running = start(build, { checkpointInterval: '1h' });
  let path = '';
  for (const count of [2000, 50, 50]) {
    log.push(...upTo(count).map((index) => log.length + index));
    await until(() => position === log.length);
    ({ path } = await running.checkpoint());
  }
  const [whole, part, edited] = [next(), next(), next()];
  const { before, storedBytes } = await compact(path, whole);
  await compact(path, part, { at: 3000 });
  await edit(path, edited, { sql: 'DELETE FROM list WHERE value <= 500' });
  expect(storedBytes).toBeLessThan(before.storedBytes);
  expect(await linesIn(whole)).toEqual(await linesIn(path));
  expect((await rowsOf(part, 'list')).map(({ value }) => value).sort((a, b) => a - b)).toEqual(log.slice(501));
  expect(await diff(part, edited)).toMatchObject({ same: true });
  await running.stop();
});

test('a list and a map that span chunks lose just their expired parts, and the list has no gaps', async () => {
  const [next, length] = [folders(), 140_000];
  const state = { list: listState(z.int32(), { ttl: 100 }), map: mapState(z.int32(), z.int32(), { ttl: 100 }) };
  const visit = (ctx) => {
    for (const n of upTo(ctx.key === 'long' ? length : 2)) [ctx.state.list.add(n), ctx.state.map.put(n, n)];
  };
  const from = await saved({ state, keys: ['a', 'long', 'b'], visit }, { now: 50 });
  // All of the first chunk, none of the second and some of the third.
  const isOld = (n) => n < 65_536 || (n > 135_000 && n % 2 === 0);
  const where = 'value < 65536 OR (value > 135000 AND value % 2 = 0)';
  const [aged, out] = [next(), next()];
  await edit(from, aged, {
    sql: ['list', 'map'].map(
      (name) => `UPDATE ${name} SET last_access = epoch_ms(0) WHERE key = 'long' AND (${where})`,
    ),
  });
  await compact(aged, out, { at: 100 });
  const left = upTo(length).filter((n) => !isOld(n));
  const rows = (await rowsOf(out, 'list')).filter(({ key }) => key === 'long');
  expect(rows.findIndex(({ position }, index) => position !== index)).toBe(-1);
  const look = (ctx) => [ctx.state.list.get().join(), [...ctx.state.map.keys()].sort((a, b) => a - b).join()];
  expect(await visitKeys({ state, keys: ['long', 'b'], visit: look }, { from: out })).toEqual([
    [left.join(), left.join()],
    ['0,1', '0,1'],
  ]);
});

test('what an overdue event timer will still read is kept', async () => {
  const fn = {
    state: { s: valueState(z.int32(), { ttl: { after: 50, clock: 'event' } }) },
    processElement(_, { state, timers, timestamp }) {
      state.s.update(timestamp);
      timers.registerProcessingTimeTimer(1);
      if (timestamp > 0) timers.registerEventTimeTimer(timestamp + 10);
    },
    onTimer: (_, { state }, out) => out.collect(state.s.value()),
  };
  const [first, next] = [await testFunction(fn, { keyBy: String }), folders()];
  first.push('old', 0);
  first.push('due', 100);
  // As a checkpoint has it that comes while timers are firing.
  const behind = await edit(await first.snapshot(), next(), { watermark: 1000 });
  const { path } = await compact(behind.path, next());
  expect(await rowsOf(path, 's')).toMatchObject([{ key: 'due' }]);
  const second = await testFunction(fn, { keyBy: String, from: await openSavepoint(path), now: 0 });
  second.watermark(1001);
  expect(second.output()).toEqual([100]);
});

const counted = (ttl, keys = ['a']) => ({
  state: { s: valueState(z.int32(), { ttl }) },
  keys,
  visit: (ctx, n) => ctx.state.s.update(n),
});
const reading = (job) => ({ ...job, visit: (ctx) => ctx.state.s.value() });

test('10,000 keys with a TTL of an hour are gone at two, as a dry run predicts', async () => {
  const [from, next] = [await saved(counted('1h', upTo(10_000).map(String))), folders()];
  for (const [at, rows] of [
    [HOUR - 1, 10_000],
    [2 * HOUR, 0],
  ]) {
    const [dry, real] = [await compact(from, undefined, { at, dryRun: true }), await compact(from, next(), { at })];
    expect(dry).toEqual({ ...real, path: undefined });
    expect(await rowsOf(real.path, 's')).toHaveLength(rows);
  }
});

test('a TTL is added to 1,000 keys, which then live from that time on', async () => {
  const [keys, out] = [upTo(1000).map(String), folders()()];
  await compact(await saved(counted(undefined, keys)), out, { at: 1000, ttl: { s: 50 } });
  expect(await visitKeys(reading(counted(50, keys)), { from: out, now: 1049 })).toEqual(upTo(1000));
  expect(await visitKeys(reading(counted(50)), { from: out, now: 1050 })).toEqual([undefined]);
});

test('a check says how much a late restore would lose, and shifted stamps keep it', async () => {
  const [job, out, now] = [counted('10m', ['a', 'b']), folders()(), 11 * 60_000];
  const from = await saved(job);
  const expiring = async (path) =>
    (await check(path, { job: declaring(job), at: now })).states.find(({ state }) => state === 's').expiring;
  await edit(from, out, { shiftStamps: '11m' });
  expect([await expiring(from), await expiring(out)]).toEqual([2, 0]);
  expect(await visitKeys(reading(job), { from, now })).toEqual([undefined, undefined]);
  expect(await visitKeys(reading(job), { from: out, now })).toEqual([0, 1]);
});

test('a value that was written and then set to null leaves no row', async () => {
  const job = { ...counted(50), visit: ({ state }) => [state.s.update(5), state.s.update(null)] };
  const from = await saved(job);
  expect(await linesIn(from)).toEqual([]);
});
