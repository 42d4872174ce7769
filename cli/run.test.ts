import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { COUNTER, ENDLESS, expectFailure, jobWith, project, stop } from './run.fixture.ts';

test('a job suspends into a savepoint and goes on from it, but never replaces one', () => {
  const { run, output } = project(COUNTER);
  expect(run('--param', 'count=1200', '--savepoint', 'first')).toEqual({
    status: 0,
    stdout: 'started\n',
    stderr: expect.stringMatching(/^Job "counter" read 1,200 records in .*\nSaved \d+ rows of state .* to first in /),
  });
  expect(output()).toEqual([]);

  const again = run('--param', 'count=1200', '--savepoint', 'first');
  expectFailure(again, 'Cannot write to first');
  expect(again.stdout, 'refused before the first record').toBe('');

  const second = run('--param', 'count=1201', '--from', 'first');
  expect(second.stderr).toMatch(/^Restored first in .*\nJob "counter" read 1 record in /);
  expect(output()).toEqual([1201]);
});

describe('a signal', () => {
  test('takes a last checkpoint, from which the next run goes on', async () => {
    const { start, run, output } = project(COUNTER);
    const { status, stderr, records } = await stop(await start(...ENDLESS), 'SIGINT');
    expect([status, output()]).toEqual([0, []]);
    expect(stderr).toMatch(/It resumes from .*checkpoint-1.pb/);
    expect(run('--param', `count=${records + 5}`, '--resume').stderr).toMatch(
      /^Resuming from .*\n.*\nJob "counter" read 5 records/,
    );
    expect(output()).toEqual([records + 5]);
  });

  test.each(['SIGINT', 'SIGTERM'])('%s with --savepoint saves every record read, and its timer', async (signal) => {
    const { start, run, output } = project(COUNTER);
    const { status, records } = await stop(await start(...ENDLESS, '--savepoint', 'saved'), signal);
    expect([status, output()]).toEqual([0, []]);
    run('--param', `count=${records + 5}`, '--from', 'saved');
    expect(output()).toEqual([records + 5]);
  });

  test.each([[[]], [['--savepoint', 'saved']]])('with --drain and %j fires the timers', async (flags) => {
    const { start, output } = project(COUNTER);
    const { status, stderr, records } = await stop(await start(...ENDLESS, '--drain', ...flags), 'SIGTERM');
    expect([status, output()]).toEqual([0, [records]]);
    expect(stderr.includes('of drained state')).toBe(flags.length > 0);
  });

  test('ends a job that is stuck, the second time', async () => {
    const write = "() => new Promise(() => setInterval(() => console.log('stuck'), 10))";
    const { start, at } = project(jobWith(`.sink('stuck', { write: ${write} })`));
    const child = await start('--savepoint', 'saved');
    child.kill('SIGINT');
    expect(String(await once(child.stderr, 'data'))).toContain('A second Ctrl-C');
    await stop(child, 'SIGINT');
    expect(child.signalCode).toBe('SIGINT');
    expect(readdirSync(at())).toEqual(['job.ts']);
  });
});

test.each([
  [
    'an exception',
    ".keyBy((i) => 'k' + i).process('risky', { processElement: (i) => i < 2 || JSON.parse('{') })",
    /"risky", key 'k2': SyntaxError: .*\n {4}at job\.ts:4:/,
  ],
  ['a stray rejection', ".map(() => void Promise.reject(new Error('stray')))", /Error: stray\n {4}at job\.ts:4:/],
  ['a stray rejection that is no Error', ".map(() => void Promise.reject('text'))", "it threw 'text'"],
  ['process.exit()', '.map(() => process.exit(0))', 'job.ts called process.exit()'],
  ['a promise that cannot settle', ".sink('s', { write() {}, open: () => new Promise(() => {}) })", 'left to settle'],
  ['a missing parameter', ".sink('s', fileSink(job.params.output))", '--param output=VALUE'],
  ['a missing input', "; job.source('file', fileSource('absent.csv'))", 'there is no file absent.csv'],
])('%s fails the run, and nothing is saved', (_, rest, message) => {
  const { run, at } = project(jobWith(rest));
  expectFailure(run('--savepoint', 'saved'), message);
  expect(existsSync(at('saved'))).toBe(false);
});

test('a stray rejection in the very last step still fails the run', () => {
  const { run } = project(jobWith(".sink('s', { write() {}, close() { Promise.reject(new Error('last')); } })"));
  expectFailure(run(), 'Error: last');
});

test('a timer that the job leaves behind does not keep the command from ending', () => {
  const { run } = project(jobWith('.map(() => setInterval(() => {}, 1000))'));
  expect(run().status).toBe(0);
});

describe('output that cannot be written fails the run', () => {
  const PRINT = ".sink('print', { write: console.log })";

  test('a savepoint, of which nothing is left', () => {
    const { shell, at } = project(COUNTER);
    const ending = shell('ulimit -f 64; "$@" --param count=1 --param pad=50000 --savepoint saved --drain');
    expectFailure(ending, /Cannot write .*\.arrow: file too large/);
    expect(readdirSync(at()).sort()).toEqual(['job.ts', 'out']);
    expect(readdirSync(at('out')).filter((name) => !name.startsWith('.'))).toEqual([]);
  });

  test('what the job prints, when its reader has left', () => {
    const { shell } = project(jobWith(PRINT, Infinity));
    expectFailure(shell('set -o pipefail; "$@" | head -1'), 'Cannot write the output');
  });

  test('what the job prints, when the disk is full', () => {
    const { shell } = project(jobWith(PRINT, 50_000));
    expectFailure(shell('ulimit -f 64; "$@" > printed'), 'Cannot write the output');
  });
});
