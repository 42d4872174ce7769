import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { failureOf } from '../../core/scratch.fixture.ts';
import { localStorage } from '../../formats/storage.ts';
import { counter } from '../run/counter.fixture.ts';
import { chunksIn, JobFolder } from './job-folder.ts';

test('changed parameters ask for resume or fresh, but parallelism and backend may differ', async () => {
  const { run, start, output } = counter();
  await run('ab');
  await run('a', { parallelism: 2, backend: 'level' });
  const params = { mood: 'new' };
  expect(await failureOf(() => start({ params }).done)).toMatchObject({
    code: 'RESTORE_REFUSED',
    hint: expect.stringMatching(/--resume.*--fresh/),
  });
  await run('a', { params, resume: true });
  await run('b', { params });
  expect(output()).toBe('a1 a2 a3 b1 b2');
});

test('a fresh start that is refused leaves the last run to be resumed', async () => {
  const { run, start, at, output } = counter();
  await run('a');
  expect((await failureOf(() => start({ fresh: true }).done)).code).toBe('OUTPUT_CONFLICT');
  await run('a');
  expect(output()).toBe('a1 a2');
  rmSync(at('out'), { recursive: true });
  expect(await run('', { fresh: true }, 2)).toMatchObject({ from: undefined, recordsRead: 2 });
});

test('checkpoints outrank the savepoint that began them, even once it is gone; another begins a new run', async () => {
  const { run, at, output, notices } = counter();
  await run('a', { savepoint: at('first') });
  await run('a', { savepoint: at('second') });
  expect((await run('a', { from: at('second') })).from).toBe(at('second'));
  expect((await run('a', { from: at('second') })).from).toMatch(/checkpoint-3.pb$/);
  rmSync(at('second'), { recursive: true });
  expect((await run('a', { from: at('second') })).from).toMatch(/checkpoint-4.pb$/);

  expect(await run('', { from: at('first'), rewindOutput: true }, 4)).toMatchObject({ recordsRead: 4 });
  expect(notices.at(-1)).toMatch(/^Starting from .*first, and leaving .*checkpoint-5.pb behind/);
  expect((await run('', { from: at('first'), rewindOutput: true, fresh: true }, 4)).from).toBe(at('first'));
  expect(output()).toBe('a1 a2 a3 a4 a5');
});

test('a drop is carried out once, however often it is passed', async () => {
  const { run, output } = counter();
  await run('aa');
  for (let start = 0; start < 3; start++) await run('a', { resume: true, drop: ['count.seen'] });
  expect(output()).toBe('a1 a1 a2 a2 a3');
});

test('only the retained checkpoints and their chunks are kept', async () => {
  const { run, folder } = counter();
  await run('a');
  writeFileSync(join(folder, 'chunks/9-litter-0.arrow'), '');
  await run('a', { retain: 1 });
  expect(readdirSync(folder).filter((name) => name.endsWith('.pb'))).toEqual(['checkpoint-2.pb']);
  const needed = chunksIn(new JobFolder(localStorage, folder).manifestOf(2)).map(({ file }) => file);
  expect(readdirSync(join(folder, 'chunks')).map((name) => `chunks/${name}`)).toEqual(needed.sort());
});

describe('a damaged newest checkpoint is named, and the hinted way on works', () => {
  const flip = (path) =>
    writeFileSync(
      path,
      readFileSync(path).map((byte, index) => (index === 40 ? ~byte : byte)),
    );
  const chunk = (folder) => {
    const { operators } = new JobFolder(localStorage, folder).manifestOf(3);
    return chunksIn({ operators: operators.filter(({ uid }) => uid === 'count') })[0].file;
  };

  test.each([
    ['its manifest', () => 'checkpoint-3.pb', flip, 2],
    ['a chunk that the one before shares', chunk, flip, 1],
    ['a missing chunk', chunk, rmSync, 1],
  ])('%s', async (_, fileIn, damage, spared) => {
    const { run, start, feed, folder, output } = counter();
    await run('a');
    const running = start();
    await feed('ab');
    await running.checkpoint();
    await running.stop();
    const file = fileIn(folder);
    damage(join(folder, file));

    const { code, message, hint } = await failureOf(() => start({ resume: true }).done);
    expect([code, output()]).toEqual(['DAMAGED_SAVEPOINT', 'a1 a2 b1']);
    expect(message).toContain(file);
    const [, from] = /--from (\S+) --rewind-output/.exec(hint);
    expect(from).toBe(join(folder, `checkpoint-${spared}.pb`));
    await run('a', { from, rewindOutput: true }, spared === 1 ? 3 : 1);
    await run('b');
    expect(output()).toBe('a1 a2 a3 b1 b2');
  });

  test('the record of the run', async () => {
    const { run, start, folder, output } = counter();
    await run('a');
    writeFileSync(join(folder, 'run.json'), '{');
    expect((await failureOf(() => start().done)).hint).toMatch(/^Remove that file. Then --resume/);
    rmSync(join(folder, 'run.json'));
    await run('a', { resume: true });
    expect(output()).toBe('a1 a2');
  });
});
