import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { DREY, ROOT } from '../../cli/drey.fixture.ts';
import { expectFailure, jobWith, project } from '../../cli/run.fixture.ts';

/** Runs `code` on worker 1 alone, in the first attempt. */
const onOneWorker = (code) =>
  jobWith(
    `.rebalance().map({
    open(runtime) { this.isChosen = runtime.subtaskIndex === 1 && runtime.attempt === 0; },
    map(i) { if (this.isChosen) { ${code} } return i; },
  })`,
    100_000,
  );

test('a worker that hangs is named and ended, and the job restarts', () => {
  const { run } = project(onOneWorker('for (;;);'));
  const flags = ['--checkpoint-interval', '100ms', '--checkpoint-timeout', '2s', '--restart-delay', '0'];
  const { status, stderr } = run('--parallelism', '2', '--restarts', '3', ...flags);
  expect(stderr).toMatch(/Workers? (0, )?1 did not finish checkpoint \d+ within 2s.\nRestarting in 0s \(1 of 3\)/);
  expect(stderr).toMatch(/read 100,000 records with \d restart/);
  expect(status).toBe(0);
});

test('a worker that calls process.exit() fails the job, and the others end', () => {
  expectFailure(project(onOneWorker('process.exit(0);')).run('--parallelism', '2'), 'called process.exit()');
});

test('a worker that dies fails the attempt', () => {
  const die = "process.removeAllListeners('uncaughtException'); setImmediate(() => { throw new Error('Fatal'); });";
  expectFailure(project(onOneWorker(die)).run('--parallelism', '2'), 'Worker 1 died: Fatal.');
});

test('a worker that fills its heap in one call runs out of memory, and the process lives to say so', () => {
  const { run } = project(onOneWorker('for (const all = []; ; ) all.push(new Array(10_000).fill(i));'));
  expectFailure(
    run('--parallelism', '2', '--backend', 'level', '--memory-limit', '100MB'),
    'Job "j" ran out of memory',
  );
});

test('a program that Node was given as text can run a job file', () => {
  const { at } = project(jobWith(".sink('print', { write: console.log })"));
  const program = `import { runJob } from '${pathToFileURL(join(ROOT, 'dist/index.js'))}'; await runJob('job.ts');`;
  const ending = spawnSync(process.execPath, ['--input-type=module', '-e', program], { cwd: at(), encoding: 'utf8' });
  expect(ending).toMatchObject({ stdout: '0\n1\n2\n', stderr: '', status: 0 });
});

test('Ctrl-C while the job is being bundled stops it in good order', async () => {
  const { at } = project(`import './slow.json';\n${jobWith(".sink('none', { write() {} })", Infinity)}`);
  spawnSync('mkfifo', [at('slow.json')]);
  const child = spawn(process.execPath, [DREY, 'run', 'job.ts'], { cwd: at(), detached: true, stdio: 'ignore' });
  onTestFinished(() => void child.kill('SIGKILL'));
  const pipe = await open(at('slow.json'), 'w'); // once the bundler is reading it
  rmSync(at('slow.json'));
  writeFileSync(at('slow.json'), '1');
  process.kill(-child.pid, 'SIGINT');
  expect(await once(child, 'exit').finally(() => pipe.close())).toEqual([0, null]);
});
