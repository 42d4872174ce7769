// The browser, driven by key presses and read as lines. terminal.external.test.ts does the same through a real terminal.
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { arraySource, defineJob, mapState, runJob, z } from 'drey';
import { edit, listSavepoints, openSavepoint } from 'drey/toolkit';
import stringWidth from 'string-width';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { drey } from '../drey.fixture.ts';
import { Browser } from './browser.ts';
import { KeyReader } from './keys.ts';
import { overviewScreen, pickerScreen } from './outline-screens.ts';
import shop, { START } from './shop.fixture.ts';

const folder = mkdtempSync(join(tmpdir(), 'drey-test-'));
const at = (name) => join(folder, name);
beforeAll(() => runJob(shop, { savepoint: at('shop'), checkpointDir: at('.drey') }), 60_000);
afterAll(() => rmSync(folder, { recursive: true }));

async function open(path) {
  const savepoint = await openSavepoint(path);
  onTestFinished(() => savepoint.close());
  return savepoint;
}

/** Gives a function that presses keys, waits for the work that they start, and gives the screen. `'=text'` is typed. */
async function browsing(path = at('shop'), [width, height] = [80, 24], screenOf = undefined) {
  const browser = new Browser(
    () => {},
    () => (press.hasQuit = true),
  );
  browser.open(screenOf?.(browser) ?? overviewScreen(browser, await open(path)));
  const look = () => {
    const lines = browser.render(width, height).map(stripVTControlCharacters);
    expect([lines.length, lines.filter((line) => stringWidth(line) > width || /\p{Cc}/u.test(line))]).toEqual([
      height,
      [],
    ]);
    return lines.join('\n');
  };
  async function press(...keys) {
    for (const key of keys) {
      if (key.startsWith('=')) browser.press('', key.slice(1));
      else browser.press(key.replace(/.&$/, (last) => last[0]));
      while (look().includes('^C cancel') && !key.endsWith('&')) await setTimeout(2);
    }
    return look();
  }
  return press;
}

const toState = (name) => ['enter', '/', `=${name}`, 'enter', 'enter'];
const current = (screen) => /^›.(\S+)/m.exec(screen)?.[1];

test('Enter descends and Esc returns, with a breadcrumb and the largest first', async () => {
  const press = await browsing();
  expect(await press()).toMatch(/› customers +process +1,004,912 .*█/);
  expect(await press('enter')).toMatch(/› customers\n[\s\S]*› clicks +list +1,000,000/);
  expect(await press('j', 'enter')).toMatch(
    /› customers › totals\nvalue, version 1, TTL 100d, event time[\s\S]*row 1 of 2,401/,
  );
  expect(await press('escape', 'escape')).toContain('operator');
  await press('q');
  expect(press.hasQuit).toBe(true);
});

test('a sorted table can be walked through its pages, with no row missed or repeated', async () => {
  const press = await browsing();
  await press(...toState('carts'), 'l', 'l', 's', 's');
  const seen = new Set();
  for (let page = 0; page < 160; page++)
    for (const [, value] of (await press('pagedown')).matchAll(/tea +(\d+)/g)) seen.add(Number(value));
  expect([...seen]).toEqual(Array.from({ length: 2499 }, (_, index) => index + 1));
  expect(current(await press('g'))).toBe('user-0');
});

test('filters by text and by a condition combine, and an error appears in place', async () => {
  const press = await browsing();
  expect(await press(...toState('totals'), '/', '=OSLO', 'enter', 'G')).toContain('row 1,200 of 1,200 with "OSLO"');
  expect(await press('w', '=value.spnt = 1', 'enter')).toMatch(/│ Binder Error.*spnt/);
  expect(await press('w', 'ctrl+u', '=value.spent = 100', 'enter')).toMatch(/›.user-200 [\s\S]*row 1 of 1 /);
  expect(await press('/', 'ctrl+u', "=') OR true --", 'enter')).toContain('no rows');
  expect(await press('escape')).toContain('row 1 of 2,401');
});

test('it scrolls sideways, keeps wide letters in line, and spells out escape sequences', async () => {
  const press = await browsing();
  const screen = await press(...toState('carts'), 'l', 'l', 's');
  const rows = screen.split('\n').filter((line) => line.includes(' tea '));
  expect(rows.slice(0, 3).map((line) => line.slice(2).split(/ {2}/)[0])).toEqual([
    '\\u001b[31mred\\u001b]0;title\\u0007',
    '🦊 fox',
    '王小明',
  ]);
  expect(new Set(rows.map((line) => stringWidth(line.split(' tea ')[0]))).size).toBe(1);
  expect(await press('escape', 'escape', 'escape', ...toState('totals'), ...'llllll')).toMatch(/«.*\[expires_at *\]/);
});

test('expired rows are marked, by the saved watermark', async () => {
  await edit(at('shop'), at('later'), { watermark: START + (2400 + 200) * 3_600_000 });
  const press = await browsing(at('later'));
  const screen = await press(...toState('totals'), 'w', '=value.spent BETWEEN 99.5 AND 100.5', 'enter');
  expect(Array.from(screen.matchAll(/×(user-\d+)/g), ([, key]) => key).sort()).toEqual(['user-199', 'user-200']);
  expect(await press(':', '=user-200', 'enter')).toMatch(/×.*value +\(expired 2026-04-19 08:00:00\)/);
});

test('a key shows its states, windows and timers as a tree that folds', async () => {
  const press = await browsing(undefined, [200, 50]);
  const screen = await press(':', '=王小明', 'enter');
  expect(screen).toMatch(/customers\.totals[\s\S]*spent +1248\.5[\s\S]*▸ home +\{city: "北京", tags: \["a", "b"\]\}/);
  expect(screen).toMatch(
    /event time +2026-04-16 01:00:00 UTC, .* ago[\s\S]*2026-04-15 00:00:00 to 2026-04-16 00:00:00 +1/,
  );
  expect(await press(...'jjjj', 'enter')).toMatch(/▾ home *\n +city +"北京"/);
  expect(await press('S', 'enter')).toContain('row 1 of 5,');
  expect(await press(':', '=nobody', 'enter')).toContain('No row has this key');
});

test("a row opens its composite key, and a key's query gives the rows that are shown", async () => {
  const job = defineJob('pairs', (job) => {
    job
      .source('in', arraySource([1, 2]))
      .keyBy((n) => [n, { id: 0 }], z.tuple([z.int32(), z.object({ id: z.int32(), note: z.string().optional() })]))
      .process('a', {
        state: { marks: mapState(z.int32(), z.string()) },
        processElement(_, { state }) {
          for (const mark of [1, 2, 3]) state.marks.put(mark, '');
        },
      });
  });
  await runJob(job, { savepoint: at('pairs'), checkpointDir: at('.drey') });
  const press = await browsing(at('pairs'));
  expect(await press('/', '=process', 'enter', ...toState('marks'))).toMatch(/›.* 1 +"" /);
  expect(await press('enter')).toContain('3 rows in 1 table');
  expect(await press(':', '=1', 'enter')).toContain('4 rows in 1 table');
  expect(await press('S', 'enter')).toContain('row 1 of 4,');
});

test('keys that come at once or in pieces are told apart, and a paste is only text', () => {
  const reader = new KeyReader();
  const read = (input) => Array.from(reader.read(input), ([key, text]) => key || `=${text}`);
  expect(read('\x1b\x1bq\x1b[3~\x7f\x1bOA\x03\x1b[')).toEqual('escape escape q delete backspace up ctrl+c'.split(' '));
  expect(read('1;5C\x1b[200~a,\tb -- why\r')).toEqual(['right']);
  expect(read('  c\r\x1b[201~🦊')).toEqual(['=a, b  c', '🦊']);
});

test('a value of 10 MB and a list of a million open in ranges', async () => {
  const press = await browsing();
  expect(await press(...toState('notes'))).toMatch(/user-7 +long long/);
  expect(await press('enter')).toMatch(/clicks +list, 1,000,000 rows[\s\S]*10,000,000 characters/);
  expect(await press('G', 'enter', 'G', 'enter', 'G', 'enter', 'G')).toMatch(/9,999,960 +"long long/);
});

test('the SQL pane completes, runs, recalls and cancels', async () => {
  const press = await browsing();
  expect(await press('S', 'ctrl+u', '=SELECT sum(value) FROM cli', 'tab', 'enter')).toMatch(
    /FROM clicks[\s\S]*499999500000[\s\S]*row 1 of 1, in/,
  );
  expect(await press('i', 'ctrl+u', '=FROM totals SELECT value.h', 'tab')).toContain(
    'value.home.city  value.home.tags',
  );
  expect(await press('up')).toContain('SQL> SELECT sum(value) FROM clicks');
  expect(await press('ctrl+u', '=SELECT sum(range % 7) FROM range(1e13::BIGINT)', 'enter&', 'ctrl+c')).toContain(
    '│ Cancelled.',
  );
  expect(await press('ctrl+u', '=SELECT 6 * 7', 'enter')).toMatch(/› +42/);
});

test('a view exports all its rows, and never over a file', async () => {
  const press = await browsing();
  await press(...toState('carts'), 'w', '=value < 2000', 'enter');
  expect(await press('x', `=${at('carts.csv')}`, 'enter')).toContain('Wrote 2,000 rows');
  expect(readFileSync(at('carts.csv'), 'utf8').split('\n')).toHaveLength(2002);
  expect(await press('x', `=${at('carts.csv')}`, 'enter')).toContain('exists');
  expect(await press('x', '=nowhere/carts.csv', 'enter')).toContain('Cannot create nowhere/carts.csv:');
});

test('charts and previews give the figures and the command, and write nothing', async () => {
  await edit(at('shop'), at('other'), { sql: "UPDATE carts SET value = -1 WHERE key = 'user-9'" });
  const [press, before] = [await browsing(undefined, [200, 50]), readdirSync(folder)];
  expect(await press(...toState('totals'), 'c')).toMatch(/under 7d, 144 rows[\s\S]*bytes by key group\n.*[▁-█]/);
  expect(await press('escape', 'p', '=30d', 'enter')).toMatch(
    /remove 1,680 rows.*\n\$ drey compact \S+ NEW_FOLDER --ttl customers.totals=30d/,
  );
  expect(await press('escape', 'd', `=${at('other')}`, 'enter')).toContain(
    '~ key "user-9", map_key "tea": value -1 → 9',
  );
  expect(readdirSync(folder)).toEqual(before);
});

test('damage is named in place, and the rest can still be browsed', async () => {
  cpSync(at('shop'), at('many/hurt'), { recursive: true });
  cpSync(at('shop'), at('many/dead'), { recursive: true });
  writeFileSync(at('many/hurt/000001.arrow'), 'x');
  writeFileSync(at('many/dead/manifest.pb'), 'x');
  const found = await listSavepoints(at('many'));
  const press = await browsing(undefined, [120, 30], (browser) => pickerScreen(browser, at('many'), found, open));
  expect(await press('j', 'enter')).toMatch(/│ .*manifest\.pb[\s\S]*damaged savepoint/);
  expect(await press('k', 'enter', ...toState('totals'))).toMatch(/│ Chunk .*000001\.arrow/);
  expect(await press('escape', 'escape', 'escape', ...toState('carts'))).toContain('row 1 of 2,500');
  rmSync(at('many/hurt'), { recursive: true });
  expect(await press('r')).toContain('This snapshot is gone.');
  expect(await press('escape', 'escape', 'escape', 'escape', 'r')).toContain('1 snapshot in');
});

test('the help lists the keys of the screen below it', async () => {
  const press = await browsing(undefined, [80, 40]);
  expect(await press('?')).not.toContain('sort by');
  expect(await press('escape', ...toState('carts'), '?')).toMatch(/s +sort by the column[\s\S]*↓ j +move down/);
});

test('without a terminal it says what to use instead', () => {
  expect(drey(['browse', at('shop')])).toMatchObject({ status: 1, stderr: expect.stringContaining('"drey inspect"') });
});
