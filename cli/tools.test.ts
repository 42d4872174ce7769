import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, truncateSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scratch } from '../core/scratch.fixture.ts';
import { DREY, drey } from './drey.fixture.ts';

const NASTY = 'a\x1b[2J\x9b\u202e\rb';

const jobWith = (state) => `import { defineJob, arraySource, migrator, valueState, z } from 'drey';
  export default defineJob('count', (job) => {
    job.source('words', arraySource([${JSON.stringify(NASTY)}])).keyBy(String).process('op', {
      state: { n: ${state} },
      processElement: (word, ctx) => ctx.state.n.update(word),
    });
  });`;
const migrating = (convert) =>
  jobWith(`valueState(z.int32(), { version: 2, migrateFrom: { 1: migrator(z.string(), ${convert}) } })`);

function project() {
  const at = scratch({
    'job.ts': jobWith('valueState(z.string())'),
    'clash.ts': jobWith('valueState(z.int32())'),
    'next.ts': migrating('(word) => word.length'),
    'throws.ts': migrating('(word) => { throw new Error(word); }'),
    'hangs.ts': migrating("() => { console.log('writing'); for (;;); }"),
    'rows.csv': 'key;value\nada;1.234\n',
  });
  const run = (line, ...more) => drey([...line.split(' '), ...more], { cwd: at() });
  expect(run('run job.ts --savepoint saved').status).toBe(0);
  return { at, run };
}

test('each tool prints JSON, and its exit code says whether it found something', () => {
  const { at, run } = project();
  const expectJson = (line, status, report) => {
    const result = run(`${line} --json`);
    expect([result.status, JSON.parse(result.stdout)], line).toMatchObject([status, report]);
  };
  expectJson('size saved', 0, { total: { keys: 1 } });
  expectJson('size --job job.ts --keys 5k', 0, { keys: 5000 });
  expectJson('find saved nobody', 0, []);
  expectJson('check saved --job next.ts', 0, { ok: true });
  expectJson('check saved --job clash.ts', 1, { ok: false });
  expectJson('migrate saved --job throws.ts --dry-run', 1, { failed: 1 });
  expectJson('migrate saved next --job next.ts', 0, { path: 'next' });
  expectJson('compact saved copy', 0, { path: 'copy' });
  expectJson('edit saved --drop words --dry-run', 0, { rows: 1 });
  expectJson('bootstrap first --job next.ts --state n=rows.csv --decimal-mark ,', 0, { rows: 1 });
  expectJson(
    'export saved tables --format arrow',
    0,
    expect.arrayContaining([expect.objectContaining({ table: 'op.n' })]),
  );
  expectJson('diff saved copy', 0, { same: true });
  expectJson('diff saved next', 1, { same: false });
  expectJson('verify copy', 0, { ok: true });
  truncateSync(at('copy/000000.arrow'), 10);
  expectJson('verify copy', 1, { ok: false });
  expect(run('bootstrap second --job next.ts --state n=rows.csv').stderr).toContain("--decimal-mark ','");
});

test('control characters from state reach no report as they are', () => {
  const { run } = project();
  const results = [
    run('size saved'),
    run('size saved --json'),
    run('find saved', NASTY),
    run('find saved --json', NASTY),
    run('edit saved erased --erase-key', NASTY),
    run('diff saved erased'),
    run('migrate saved --job next.ts --dry-run'),
    run('migrate saved --job throws.ts --dry-run'),
    run('migrate saved out --job throws.ts'),
    run('edit saved out --sql', 'INSERT INTO n (key, value) SELECT key, value FROM n'),
  ];
  for (const { stdout, stderr } of results) {
    expect(stdout + stderr).toContain('[2J');
    expect(stdout + stderr).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
  }
});

test('kill -9 during a write leaves nothing that opens, and the same output can be written again', async () => {
  const { at, run } = project();
  const child = spawn(process.execPath, [DREY, 'migrate', 'saved', 'out', '--job', 'hangs.ts'], { cwd: at() });
  await once(child.stdout, 'data');
  child.kill('SIGKILL');
  await once(child, 'exit');
  expect(existsSync(at('out'))).toBe(false);
  const partial = readdirSync(at()).find((name) => name.endsWith('.partial'));
  expect(run(`inspect ${partial}`).status).toBe(1);
  expect(run('migrate saved out --job next.ts').status).toBe(0);
  expect(run('verify out').status).toBe(0);
});
