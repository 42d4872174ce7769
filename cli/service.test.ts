// What a service manager does to a job: the same command line, again and again.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { controlJob } from 'drey';
import { expect, test } from 'vitest';
import { expectFailure, project, stop } from './run.fixture.ts';

/** Numbers its records from state. It prints once it has read one, so that a test can wait for that. */
const release = (name, count = Infinity) => `import { defineJob, fileSink, generatorSource, valueState, z } from 'drey';
let hasRead = false;
export default defineJob('service', (job) => {
  job
    .source('numbers', generatorSource({ count: ${count}, generate: (i) => i, ratePerSecond: ${count === Infinity ? 200 : 1e9} }))
    .keyBy(() => 'all')
    .map('number', {
      state: { seen: valueState(z.int()) },
      map(i, { state: { seen } }) {
        if (!hasRead) console.log((hasRead = true));
        seen.update((seen.value() ?? -1) + 1);
        return { i, nth: seen.value(), release: '${name}' };
      },
    })
    .sink('out', fileSink('out'));
});`;

test('first start, crash, upgrade, rollback and end', async () => {
  const { start, run, drey, at } = project(release('old'));
  const serve = async (signal) => {
    const child = await start('--resume');
    await controlJob('service').checkpoint();
    return stop(child, signal);
  };
  expect((await serve('SIGKILL')).stderr).not.toContain('Resuming');
  expect(drey('list').stdout).toMatch(/service +stopped/);
  expect(await serve('SIGTERM')).toMatchObject({ status: 0, stderr: expect.stringMatching(/^Resuming from /) });

  writeFileSync(at('job.ts'), release('new'));
  expectFailure(run(), /code or parameters have changed.*\nhint: Pass --resume .* or --fresh/);
  await serve('SIGKILL');

  writeFileSync(at('job.ts'), release('old', 20_000));
  expect(run('--resume').status).toBe(0);
  const records = readdirSync(at('out'))
    .flatMap((name) => readFileSync(at('out', name), 'utf8').trim().split('\n').map(JSON.parse))
    .sort((a, b) => a.i - b.i);
  expect(records).toHaveLength(20_000);
  expect(records.filter(({ i, nth }, index) => i !== index || nth !== index)).toEqual([]);
  const releases = records.map(({ release }) => release);
  expect(releases.filter((name, index) => name !== releases[index - 1])).toEqual(['old', 'new', 'old']);

  expect(drey('list', '--json').stdout).toBe('[]\n');
  expectFailure(run('--resume'), 'holds the output of another run');
});

test('a second copy is refused, but not once the first is dead; a comment is no change to the code', async () => {
  const { start, run, at } = project(release('old'));
  const child = await start();
  expectFailure(run(), 'Job "service" is already running');
  await controlJob('service').checkpoint();
  await stop(child, 'SIGKILL');
  writeFileSync(at('job.ts'), `// A remark.\n${release('old')}`);
  expect((await stop(await start(), 'SIGTERM')).stderr).toMatch(/^Resuming from /);
});
