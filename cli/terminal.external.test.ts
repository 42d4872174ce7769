// The browser, the shell and the live view on a real pseudo-terminal.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { scratch } from '../core/scratch.fixture.ts';
import { KEYS, Terminal } from '../scripts/terminal.mjs';

const SAVE = `drey run ${join(import.meta.dirname, 'browser/shop.fixture.ts')} --savepoint shop`;

function terminalFor(command, options = {}, files = {}) {
  const terminal = new Terminal(command, { cwd: scratch(files)(), ...options });
  onTestFinished(() => terminal.close());
  return terminal;
}

test.each([
  ['q', 'q'],
  ['Ctrl-C', KEYS.ctrlC],
])(
  'the browser obeys keys and a resize but no escape sequence, and after %s the terminal is as it was',
  async (_, quit) => {
    const terminal = terminalFor(`${SAVE}; before=$(stty -g); drey browse; [ $before = $(stty -g) ] && echo same`, {
      env: { CI: '1' },
    });
    await terminal.until(/shop +shop +savepoint/);
    await terminal.until('operator', KEYS.enter);
    await terminal.until('clicks', KEYS.enter);
    await terminal.until(/› totals/, KEYS.down);
    await terminal.until(/user-\d+[\s\S]*row 1 of 2,401/, KEYS.enter);
    expect(await terminal.until('\\u001b[31mred', 'lls')).not.toContain('expires_at');
    terminal.resize(200, 50);
    expect((await terminal.until(/expires_at[\s\S]*q quit/)).split('\n')[0]).toBe('drey › shop › customers › totals');
    expect(terminal.lines[0].getCell(0).isFgPalette()).toBe(true);
    expect(terminal.title).toMatch(/^\/dev\//);

    expect(await terminal.until('same', quit)).toMatch(/Saved 1,004,922 rows.*\nsame/);
    expect(terminal.raw).not.toContain('\x1b[3J');
    expect(terminal.raw.lastIndexOf('\x1b[?25h')).toBeGreaterThan(terminal.raw.lastIndexOf('\x1b[?25l'));
  },
);

test('with NO_COLOR there is no styling, and SIGTERM during a query gives the terminal back', async () => {
  const terminal = terminalFor(
    `${SAVE}; NODE_OPTIONS='--import ./pid.mjs' drey browse shop; echo ended $?`,
    { env: { NO_COLOR: '1' } },
    { 'pid.mjs': "console.log('pid', process.pid);" },
  );
  await terminal.until('operator');
  await terminal.until('SQL> ', 'S');
  await terminal.until('Reading', '\x15SELECT sum(range % 7) FROM range(1e13::BIGINT)\r');
  expect(terminal.raw.replaceAll('\x1b[', '^')).not.toMatch(/\^[\d;]*m/);
  process.kill(Number(/pid (\d+)/.exec(terminal.raw)[1]), 'SIGTERM');
  expect(await terminal.until('ended')).toContain('Saved');
});

test('the shell takes several lines, completes, recalls, cancels and goes on after an error', async () => {
  const terminal = terminalFor(`${SAVE}; drey sql shop; echo ended $?`);
  await terminal.until('drey> ');
  await terminal.until('…> ', 'SELECT sum(value)\r');
  await terminal.until('FROM cli', 'FROM cli');
  await terminal.until('FROM clicks', KEYS.tab);
  await terminal.until(/499999500000\n1 row in.*\ndrey> /, ';\r');
  await terminal.until(/error: Parser[\s\S]*drey> /, 'SELEC 1;\r');
  await terminal.until('BIGINT);\n', 'SELECT sum(range % 7) FROM range(1e13::BIGINT);\r');
  await terminal.until(/cancelled\.\ndrey> /, KEYS.ctrlC);
  await terminal.until('drey> SELECT sum(value) FROM clicks;', KEYS.up.repeat(3));
  await terminal.until('ended 0', `\x15${KEYS.ctrlD}`);
});

test("the live view flags late records and slow checkpoints, and leaves the job's own output whole", async () => {
  const job = `import { defineJob, generatorSource, tumbling, z } from 'drey';
    const generate = (i) => ({ at: i % 10 === 9 ? 0 : 100 * i });
    const pause = () => new Promise((resolve) => setTimeout(resolve, 250));
    let written = 0;
    export default defineJob('live', (job) => {
      job.source('in', generatorSource({ count: Infinity, ratePerSecond: 100, generate }), { watermarks: { timestamp: ({ at }) => at } })
        .keyBy(() => 'all').window(tumbling('5s'))
        .aggregate('counts', { accumulator: z.int(), create: () => 0, add: (count) => count + 1 })
        .sink('out', { flush: pause, async write() { process.stdout.write('window '); await pause(); console.log(++written); } });
    });`;
  const terminal = terminalFor(
    'drey run job.ts --checkpoint-interval 200ms; echo ended $?',
    { rows: 50 },
    { 'job.ts': job },
  );
  await terminal.until(
    /window 3\n[\s\S]*window "counts" +\d+ .* years ago[\s\S]*! Checkpoint \d+ took.*\n! [\d.]+% of the records/,
  );
  const screen = await terminal.until('ended', KEYS.ctrlC);
  expect(screen).toMatch(/^window 1\nwindow 2\nwindow 3\n/);
  expect(screen).not.toMatch(/Running:|backed up/);
});
