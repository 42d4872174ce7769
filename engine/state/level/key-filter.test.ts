import { expect, test } from 'vitest';
import { seeded } from '../../checkpoints/simulation.fixture.ts';
import { KeyFilter } from './key-filter.ts';

test.each([
  [40_000, 0.01],
  [10_000, 0.05],
  [0.5, 1],
])('with 10,000 keys in %d bytes it misses none, and lets through at most %d of the others', (bytes, share) => {
  const random = seeded(1);
  const hashes = () => Array.from({ length: 10_000 }, () => random(2 ** 32) | 0);
  const [filter, added] = [new KeyFilter(bytes), hashes()];
  for (const hash of added) filter.add(hash);
  expect(added.filter((hash) => !filter.mayHave(hash))).toEqual([]);
  expect(hashes().filter((hash) => filter.mayHave(hash)).length).toBeLessThanOrEqual(share * 10_000);
});
