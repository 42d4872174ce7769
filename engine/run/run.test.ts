import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { defineJob, generatorSource, runJob, startJob, valueState, z } from 'drey';
import { describe, expect, test } from 'vitest';
import { DreyError } from '../../core/errors.ts';
import { rowsOf } from '../../core/savepoint/jobs.fixture.ts';
import { failureOf } from '../../core/scratch.fixture.ts';
import { systemClock } from '../../core/time.ts';
import { localStorage } from '../../formats/storage.ts';
import { listSource } from '../operators/source.fixture.ts';
import { counter, until } from './counter.fixture.ts';
import { startIn } from './start-job.ts';

/** Throws for "x", so many times. */
const failing = (times) => (word) => {
  if (word === 'x' && times-- > 0) throw new Error('Bad luck.');
};
const waitsIn = (notices) => notices.flatMap((notice) => /Restarting in (.*)\.$/.exec(notice)?.[1] ?? []);

describe('restarts', () => {
  test('go on from the last checkpoint, and repeat no output', async () => {
    const { start, feed, output } = counter(failing(2));
    const running = start();
    await feed('a');
    await running.checkpoint();
    await feed('ax', 4);
    expect(await running.stop()).toMatchObject({ restarts: 2, recordsRead: 3 });
    expect(output()).toBe('a1 a2 x1');
  });

  test('wait twice as long each time, up to a minute, and then give up', async () => {
    const { start, words, notices } = counter(failing(Infinity));
    const waits = [20_000, 40_000, 60_000];
    const isWaiting = (millis) => waits[0] === millis && waitsIn(notices).length === 4 - waits.length;
    const after = (millis, call) => systemClock.after(isWaiting(millis) && waits.shift() ? 0 : millis, call);
    words.push('x');
    const { done } = start({ restarts: 3, restartDelay: '20s' }, { clock: { ...systemClock, after } });
    expect((await failureOf(() => done)).message).toContain('Bad luck.');
    expect(waitsIn(notices)).toEqual(['20s (1 of 3)', '40s (2 of 3)', '1m (3 of 3)']);
  });

  test('are by default none before the first checkpoint, and five after it', async () => {
    const { start, run, words, notices } = counter(failing(Infinity));
    words.push('x');
    await failureOf(() => start().done);
    expect(notices).toEqual([]);
    words.pop();
    await run('a');
    words.push('x');
    await failureOf(() => start().done);
    expect(waitsIn(notices)).toHaveLength(5);
  });

  test('are counted anew after a checkpoint', async () => {
    let left = 0;
    const { start, feed, notices } = counter(() => failing(left--)('x'));
    const running = start({ restarts: 1 });
    for (const word of 'ab') {
      left = 1;
      await feed(word);
      await running.checkpoint();
    }
    expect(waitsIn(notices)).toEqual(['1ms (1 of 1)', '1ms (1 of 1)']);
  });

  test('are not waited for by a stop, and what was asked meanwhile hears why the job failed', async () => {
    const { start, words, notices } = counter(failing(1));
    words.push('x');
    const running = start({ restarts: 1, restartDelay: '1h' });
    await until(() => notices.length > 0);
    expect((await running.status()).state).toBe('restarting');
    const errors = await Promise.all([running.checkpoint(), running.stop()].map((asked) => failureOf(() => asked)));
    expect(errors.map(({ code }) => code)).toEqual(['FUNCTION_FAILED', 'FUNCTION_FAILED']);
  });

  test.each(['', 'checkpoint-2.pb'])('never go back silently when "%s" was removed from the folder', async (name) => {
    const { start, feed, words, folder } = counter(failing(1));
    const running = start();
    await feed('a');
    await running.checkpoint();
    await running.checkpoint();
    rmSync(join(folder, name), { recursive: true });
    words.push('x');
    expect((await failureOf(() => running.done)).message).toContain(`files were removed from ${folder}`);
  });

  test('follow a promise that never settles', async () => {
    let flushes = 0;
    const sink = { write() {}, flush: () => flushes++ === 0 && new Promise(() => {}) };
    const job = defineJob('j', (job) => job.source('in', listSource({ all: [] })).sink('stuck', sink));
    const notices = [];
    const options = { checkpointTimeout: 500, restarts: 9, restartDelay: 0, onNotice: (text) => notices.push(text) };
    const running = startJob(job, options);
    await running.checkpoint();
    await running.stop();
    expect(notices[0]).toMatch(/^Worker 0 did not finish checkpoint 1 within 500ms/);
  });
});

test.each(['chunks', '.draft'])('a disk that fills at %s leaves the earlier checkpoints whole', async (place) => {
  const { start, run, feed, folder, output } = counter();
  let isFull = false;
  const create = (path) => {
    const file = localStorage.create(path);
    const write = (data) => {
      file.write(data.slice(0, 5));
      throw new DreyError('IO_FAILED', `Cannot write ${path}: no space left on device.`);
    };
    return isFull && path.includes(place) ? { ...file, write } : file;
  };
  const running = start({ retain: 1, restarts: 0 }, { storage: { ...localStorage, create } });
  await feed('a');
  const { path } = await running.checkpoint();
  const chunks = readdirSync(join(folder, 'chunks'));
  await feed('a');
  isFull = true;
  expect((await failureOf(() => running.checkpoint())).message).toContain('no space left');
  expect(await rowsOf(path, 'count.seen')).toMatchObject([{ key: 'a', value: 1 }]);
  expect(readdirSync(join(folder, 'chunks')), 'nothing half written keeps the disk full').toEqual(chunks);
  expect(output()).toBe('a1');
  await run('', {}, 1);
  expect(output()).toBe('a1 a2');
});

test('a drain that is cut off is finished by the next start, which reads no more', async () => {
  const [input, fired] = [[1], []];
  let [seen, isBroken] = [0, true];
  const job = defineJob('j', (job) => {
    job
      .source('in', listSource({ all: input }), { watermarks: { timestamp: () => 0 } })
      .keyBy(String)
      .process('timers', {
        processElement(_, { timers }) {
          seen++;
          for (let time = 1; time <= 20_000; time++) timers.registerEventTimeTimer(time);
        },
        onTimer: (time, _, out) => out.collect(time),
      })
      .sink('slow', { write: (time) => fired.push(time) && isBroken && new Promise((done) => setTimeout(done)) });
  });
  const onCheckpoint = () => {
    throw new Error('Cut off.');
  };
  const running = startJob(job, { onCheckpoint });
  await until(() => seen === 1);
  const stopping = failureOf(() => running.stop({ drain: true }));
  await until(() => fired.length > 0);
  running.checkpoint().catch(() => {});
  isBroken = false;
  await stopping;
  input.push(2);
  const next = startJob(job, { onNotice() {} });
  await Promise.race([next.done, until(() => seen === 2).then(() => next.stop())]);
  expect([seen, fired.length]).toEqual([1, 20_000]);
});

test('a job that only had output left to commit takes no checkpoint from which it would begin again', async () => {
  const written = [];
  let [isBroken, time] = [true, 0];
  const sink = {
    pending: z.int(),
    open: () => ({ write: (record) => void written.push(record), prepare: () => [1] }),
    commit: (_, { isRepeat }) => isBroken && !isRepeat && Promise.reject(new Error('Cut off.')),
  };
  const numbers = generatorSource({ count: 2, generate: (i) => i });
  const job = defineJob('j', (job) => job.source('in', numbers).sink('out', sink));
  const options = { restarts: 0, onNotice() {} };
  await failureOf(() => runJob(job, options));
  const hurried = { ...systemClock, now: () => (time += 5) };
  await failureOf(() => startIn({ clock: hurried }, job, { ...options, checkpointInterval: 1 }).done);
  isBroken = false;
  await runJob(job, options);
  expect(written).toEqual([0, 1]);
});

test('running out of memory names the largest state and the ways on', async () => {
  const job = defineJob('hoard', (job) => {
    job
      .source('in', generatorSource({ count: Infinity, generate: (i) => i, ratePerSecond: 1000 }))
      .keyBy(String)
      .process('keep', {
        state: { small: valueState(z.int()), large: valueState(z.string()) },
        processElement(i, { state }) {
          state.small.update(i);
          state.large.update('x'.repeat(1000));
        },
      });
  });
  let used = 0;
  const onProgress = ({ status }) => (used = status().stateBytes);
  const { done } = startIn({ memoryInUse: () => used }, job, { memoryLimit: 10_000, restarts: 5, onProgress });
  expect(await failureOf(() => done)).toMatchObject({
    code: 'OUT_OF_MEMORY',
    message: expect.stringContaining('The largest state is "keep.large"'),
    hint: expect.stringMatching(/--backend level.*--memory-limit/),
  });
});
