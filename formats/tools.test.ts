import { cpSync, readdirSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { visitKeys } from '../core/savepoint/jobs.fixture.ts';
import { failureOf, scratch } from '../core/scratch.fixture.ts';
import { declaring, upTo } from '../core/tools/tools.fixture.ts';
import { migrator, valueState, z } from '../index.ts';
import { compact, edit, migrate, openSavepoint, verify } from '../toolkit.ts';

const NAMES = ['a', 'b', 'c', 'd'];
const state = Object.fromEntries(NAMES.map((name) => [name, valueState(z.int32())]));
const keys = upTo(1000).map(String);

async function input() {
  const at = scratch();
  await visitKeys(
    { state, keys, visit: (ctx, n) => NAMES.map((name) => ctx.state[name].update(n)) },
    { savepoint: at('in') },
  );
  return at;
}

const filesIn = (folder) => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'hex')]);
const converting = (convert) => ({
  job: declaring({
    state: { ...state, d: valueState(z.string(), { version: 2, migrateFrom: { 1: migrator(z.int32(), convert) } }) },
  }),
});

/** Stops a tool once it has written some tables. */
function stopping() {
  const controller = new AbortController();
  return { signal: controller.signal, onProgress: ({ table }) => table === 'op.c' && controller.abort() };
}

test.each([
  ['a migrator that throws', migrate, () => converting((n) => (n === 500 ? n.no.such : '')), `"op.d", key '500'`],
  ['a migrator that gives the wrong shape', migrate, () => converting((n) => n), 'not a string'],
  ['a duplicate key', edit, () => ({ sql: "UPDATE d SET key = '1' WHERE key = '2'" }), "two rows with key '1'"],
  ['a stopped compaction', compact, () => ({ ttl: { a: '1h' }, ...stopping() }), 'stopped'],
  ['a stopped migration', migrate, () => ({ ...converting(String), ...stopping() }), 'stopped'],
  ['a stopped edit', edit, stopping, 'stopped'],
])('%s leaves the input as it was, and no output', async (_, tool, options, problem) => {
  const at = await input();
  const before = filesIn(at('in'));
  expect((await failureOf(() => tool(at('in'), at('out'), options()))).message).toContain(problem);
  expect([readdirSync(at()), filesIn(at('in'))]).toEqual([['in'], before]);
});

test('what a kill halfway would leave is no savepoint, and does not hinder a second run', async () => {
  const at = await input();
  const [options, left] = [{ ttl: { a: '1h', d: '1h' } }, scratch()];
  const onProgress = ({ table }) => table === 'op.d' && cpSync(at(), left(), { recursive: true });
  await compact(at('in'), at('out'), { ...options, onProgress });
  const [partial, ...others] = readdirSync(left()).sort();
  expect([partial, others]).toEqual([expect.stringMatching(/^\.out\..*partial$/), ['in']]);
  await failureOf(() => openSavepoint(left(partial)));
  expect(await compact(left('in'), left('out'), options)).toMatchObject({ rows: 4001 });
});

test('a tool writes neither over its input nor into it', async () => {
  const at = await input();
  for (const out of [at('in'), at('in', 'out'), at('in', '..out'), at()])
    expect(await failureOf(() => compact(at('in'), out))).toMatchObject({ code: 'OUTPUT_CONFLICT' });
});

test('a dry run of an edit gives the figures of the real one, and writes nothing', async () => {
  const at = await input();
  const options = {
    sql: 'DELETE FROM a WHERE value < 10',
    eraseKeys: ['77'],
    drop: ['op.b'],
    renameUids: { op: 'new' },
  };
  const dry = await edit(at('in'), at('out'), { ...options, dryRun: true });
  expect(readdirSync(at())).toEqual(['in']);
  expect(dry).toEqual({ ...(await edit(at('in'), at('out'), options)), path: undefined });
  expect(dry.tables.find(({ table }) => table === 'new.a')).toMatchObject({ rows: 989, before: { rows: 1000 } });
});

test('a savepoint that was written by a tool and moved needs nothing of its input', async () => {
  const at = await input();
  await compact(at('in'), at('out'));
  rmSync(at('in'), { recursive: true });
  renameSync(at('out'), at('moved'));
  expect(await visitKeys({ state, keys, visit: (ctx) => ctx.state.d.value() }, { from: at('moved') })).toEqual(
    upTo(1000),
  );
});

test('verify names each damaged or missing file, and no tool copies one', async () => {
  const at = await input();
  const [, missing, short, flipped] = readdirSync(at('in'))
    .sort()
    .map((name) => at('in', name));
  rmSync(missing);
  truncateSync(short, 10);
  writeFileSync(
    flipped,
    readFileSync(flipped).map((byte, index) => (index === 300 ? ~byte : byte)),
  );
  const { ok, rows, problems } = await verify(at('in'));
  expect([ok, rows]).toEqual([false, 1001]);
  expect(problems.map(({ message }) => message)).toEqual(
    [missing, short, flipped].map((file) => expect.stringContaining(file)),
  );
  expect((await failureOf(() => edit(at('in'), at('out'), { drop: ['op.a', 'op.b'] }))).message).toContain(flipped);
});
