// A job file in a folder of its own, run by the real command.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { scratch } from '../core/scratch.fixture.ts';
import { DREY, drey } from './drey.fixture.ts';

/** Counts its records, and reports the count from a timer that only a drain fires. */
export const COUNTER = `import { defineJob, fileSink, generatorSource, valueState, z } from 'drey';
const params = z.object({ count: z.int(), pad: z.int().default(0) });
export default defineJob('counter', { params }, (job) => {
  job
    .source('numbers', generatorSource({ count: job.params.count, generate: (i) => i }), {
      watermarks: { timestamp: () => 0 },
    })
    .keyBy(() => 'all')
    .process('counter', {
      state: { seen: valueState(z.int()), padding: valueState(z.string()) },
      processElement(i: number, { state, timers }) {
        if (i === 0) console.log('started');
        if (i === 0) state.padding.update(Array.from({ length: job.params.pad }, Math.random).join());
        state.seen.update((state.seen.value() ?? 0) + 1);
        timers.registerEventTimeTimer(1000);
      },
      onTimer: (_, { state }, out) => out.collect(state.seen.value()),
    })
    .sink('out', fileSink('out'));
});`;

export const ENDLESS = ['--param', `count=${Number.MAX_SAFE_INTEGER}`];

/** A job over the numbers below `count`. `rest` begins on line 4. */
export const jobWith = (rest, count = 3) => `import { defineJob, fileSink, fileSource, generatorSource } from 'drey';
export default defineJob('j', (job) => {
  job.source('numbers', generatorSource({ count: ${count}, generate: (i: number) => i }))
    ${rest};
});`;

export function project(source) {
  const at = scratch({ 'job.ts': source });
  const command = [DREY, 'run', 'job.ts'];
  return {
    at,
    run: (...args) => drey(['run', 'job.ts', ...args], { cwd: at() }),
    drey: (...args) => drey(args, { cwd: at() }),
    /** In `script`, "$@" is the command. */
    shell: (script) =>
      spawnSync('bash', ['-c', script, '-', process.execPath, ...command], { cwd: at(), encoding: 'utf8' }),
    output: () => readdirSync(at('out')).map((name) => JSON.parse(readFileSync(at('out', name), 'utf8'))),
    /** Resolves once the job has printed something. */
    async start(...args) {
      const child = spawn(process.execPath, [...command, ...args], { cwd: at() });
      onTestFinished(() => void child.kill('SIGKILL'));
      await once(child.stdout, 'data');
      return child;
    },
  };
}

export async function stop(child, signal) {
  child.kill(signal);
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
  return { status, stderr, records: Number(/after ([\d,]+) record/.exec(stderr)?.[1].replaceAll(',', '')) };
}

export function expectFailure({ status, stderr }, message) {
  expect(stderr).toMatch(message);
  const withoutProgress = stderr.replace(/^Running: .*\n/gm, '');
  expect(withoutProgress, 'at most one frame, and a hint').toMatch(/^error: .*\n( {4}at job\.ts:.*\n)?hint: .*\n$/);
  expect(status).toBe(1);
}
