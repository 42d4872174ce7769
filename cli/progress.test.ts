import { spawnSync } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { ROOT } from './drey.fixture.ts';

/** What `steps` write to stderr, with a clock that only `at` moves. */
function written(isTTY, steps) {
  const script = `
    Object.assign(process.stderr, { isTTY: ${isTTY}, columns: 11 });
    let now = 0;
    performance.now = () => now;
    const { ProgressLine } = await import('${pathToFileURL(ROOT)}/dist/cli/progress.js');
    const line = new ProgressLine();
    const at = (time, text) => { now = time; line.update(() => text); };
    ${steps}`;
  return spawnSync(process.execPath, ['--input-type=module', '-e', script], { encoding: 'utf8' }).stderr;
}

test('on a terminal the line fits the width, and is erased before anything else is printed', () => {
  const steps = `
    at(100, 'too soon'); at(500, 'much too long'); at(600, 'too soon'); at(700, 'next');
    console.error('a'); console.error('b'); at(900, 'last'); line.clear(); line.clear();`;
  expect(written(true, steps).split('\r\x1b[K')).toEqual(['', 'much too l', 'next', 'a\nb\n', 'last', '']);
});

test('elsewhere it is a plain line every five seconds', () => {
  const steps = "at(4999, 'no'); at(5000, 'one'); at(9999, 'no'); at(10000, 'two'); line.clear();";
  expect(written(false, steps)).toBe('one\ntwo\n');
});
