// A job that a test feeds by hand, and whose output shows any record that was lost or repeated.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineJob, fileSink, valueState, z } from 'drey';
import { onTestFinished, vi } from 'vitest';
import { scratch } from '../../core/scratch.fixture.ts';
import { listSource } from '../operators/source.fixture.ts';
import { startIn } from './start-job.ts';

/** Each word is a key, and comes out with its count, as in "a1". `onWord` sees it first, and may throw. */
export function counter(onWord = () => {}) {
  const [at, words, notices] = [scratch(), [], []];
  const folder = join(process.env.DREY_CHECKPOINT_DIR, 'counter');
  let counted = 0;
  const job = defineJob('counter', (job) => {
    job
      .source('words', listSource({ all: words }))
      .keyBy((word) => word)
      .map('count', {
        state: { seen: valueState(z.int()) },
        map(word, { state: { seen } }) {
          onWord(word);
          seen.update((seen.value() ?? 0) + 1);
          counted++;
          return word + seen.value();
        },
      })
      .sink('out', fileSink(at('out')));
  });
  const start = (options = {}, world = {}) => {
    const running = startIn(world, job, { onNotice: (notice) => notices.push(notice), restartDelay: 1, ...options });
    running.done.catch(() => {});
    onTestFinished(() => running.stop().catch(() => {}));
    return running;
  };
  /** Adds words, and resolves once `total` records have been counted since. */
  const feed = (text, total = text.length) => {
    const goal = counted + total;
    words.push(...text);
    return until(() => counted >= goal);
  };
  return {
    ...{ at, folder, words, notices, start, feed },
    /** Starts it, has it count some words, and stops it. */
    async run(text, options, total) {
      const running = start(options);
      await Promise.race([feed(text, total), running.done]);
      return running.stop();
    },
    output: () =>
      readdirSync(at('out'))
        .filter((name) => !name.startsWith('.'))
        .flatMap((name) => readFileSync(at('out', name), 'utf8').trim().split('\n').map(JSON.parse))
        .sort()
        .join(' '),
  };
}

export const until = (isSo) => vi.waitUntil(isSo, { timeout: 60_000, interval: 5 });
