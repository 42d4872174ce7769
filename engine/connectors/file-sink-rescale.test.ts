import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineJob, fileSink, startJob } from 'drey';
import { expect, test } from 'vitest';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';
import { ascending, until, upTo } from '../exchange/jobs.fixture.ts';
import { listSource } from '../operators/source.fixture.ts';

const visible = (folder) =>
  ascending(
    readdirSync(folder)
      .filter((name) => !name.startsWith('.'))
      .flatMap((name) => readFileSync(join(folder, name), 'utf8').trim().split('\n').map(Number)),
  );

/** A job that writes the numbers that `feed` gives it, and fails at a negative one. */
function writer(sinkOptions) {
  const [at, input, seen] = [scratch(), [], new Set()];
  const note = (i) => {
    if (i < 0) throw new Error('cut off');
    seen.add(i);
    return i;
  };
  const job = defineJob('write', (job) => {
    job
      .source('in', listSource({ p0: input }))
      .rebalance()
      .map(note)
      .sink('out', fileSink(at('out'), sinkOptions));
  });
  const feed = (count) => {
    input.splice(0, Infinity, ...upTo(count));
    return until(() => seen.has(count - 1));
  };
  const start = (options) => {
    seen.clear();
    return startJob(job, { onNotice() {}, restarts: 0, ...options });
  };
  return { at, input, feed, start };
}

const CASES = [{}, { rollAfter: '1h' }].flatMap((options) => [
  [1, 3, options],
  [3, 1, options],
  [3, 2, options],
]);

test.each(CASES)(
  'write 50 at %d, stop without a drain, write 50 at %d: 100 are visible (%o)',
  async (a, b, options) => {
    const { at, feed, start } = writer(options);
    const first = start({ parallelism: a });
    await feed(50);
    await first.stop({ savepoint: at('sp') });
    expect(visible(at('out'))).toEqual(upTo(50));
    const second = start({ parallelism: b, from: at('sp') });
    await feed(100);
    await second.stop();
    expect(visible(at('out'))).toEqual(upTo(100));
  },
);

test.each(CASES)(
  'cut off mid-file at %d and resumed at %d, each record is committed once (%o)',
  async (a, b, options) => {
    const { at, input, feed, start } = writer({ ...options, rollSize: 40 });
    const first = start({ parallelism: a });
    await feed(50);
    await first.checkpoint();
    await feed(120);
    input.push(-1);
    expect((await failureOf(() => first.done)).message).toContain('cut off');
    input.pop();
    const second = start({ parallelism: b });
    await feed(150);
    await second.stop();
    expect(visible(at('out'))).toEqual(upTo(150));
    expect(readdirSync(at('out')).filter((name) => name.startsWith('.'))).toEqual([]);
  },
);

test.each(CASES)(
  'the oldest of three retained checkpoints, from %d to %d, names later output or rewinds it (%o)',
  async (a, b, options) => {
    const { at, feed, start } = writer(options);
    const first = start({ parallelism: a });
    const paths = [];
    for (const count of [20, 40, 60]) {
      await feed(count);
      paths.push((await first.checkpoint()).path);
    }
    await feed(80);
    await first.stop();
    const startFrom = (from, more) => start({ parallelism: b, from, ...more });
    expect(await failureOf(() => startFrom(paths[0]).done)).toMatchObject({
      code: 'NOT_FOUND',
      message: expect.stringContaining(paths[0]),
    });
    expect(await failureOf(() => startFrom(paths[1]).done)).toMatchObject({
      code: 'OUTPUT_CONFLICT',
      message: expect.stringContaining('part-'),
    });
    expect(visible(at('out'))).toEqual(upTo(80));
    const second = startFrom(paths[1], { rewindOutput: true });
    await feed(100);
    await second.stop();
    expect(visible(at('out'))).toEqual(upTo(100));
  },
);
