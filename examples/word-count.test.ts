import { expect, test } from 'vitest';
import { restart, start } from './examples.fixture.ts';
import job from './word-count.ts';

test('counts words whatever their case and punctuation, and goes on after a restore', async () => {
  const first = await start(job);
  first.push('lines', 'Tea, tea; CAFÉ!', '', '...');
  expect(first.output('print')).toEqual([
    { word: 'tea', count: 1 },
    { word: 'tea', count: 2 },
    { word: 'café', count: 1 },
  ]);

  const second = await restart(job, first);
  second.push('lines', 'more tea');
  expect(second.output('print')).toEqual([
    { word: 'more', count: 1 },
    { word: 'tea', count: 3 },
  ]);
});
