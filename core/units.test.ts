import { expect, test } from 'vitest';
import { counted, formatBytes, formatSeconds } from './units.ts';

test('counts are grouped, and their nouns agree', () => {
  const counts = [0, 1, 999, 1_234_567].map((count) => counted(count, 'row'));
  expect(counts).toEqual(['0 rows', '1 row', '999 rows', '1,234,567 rows']);
});

test('a figure that rounds up to a thousand takes the next unit', () => {
  const sizes = [0, 999, 1000, 999_949, 999_950, 2.5e9, 3e15].map(formatBytes);
  expect(sizes).toEqual(['0 B', '999 B', '1.0 kB', '999.9 kB', '1.0 MB', '2.5 GB', '3000.0 TB']);
  expect([0, 0.9994, 0.9996, 61.26].map(formatSeconds)).toEqual(['0 ms', '999 ms', '1.0 s', '61.3 s']);
});
