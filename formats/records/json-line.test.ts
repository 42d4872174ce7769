import fc from 'fast-check';
import { expect, test } from 'vitest';
import { jsonLine } from './json-line.ts';

test('dates are spelled as JSON.stringify spells them, and the record is left as it was', () => {
  const spellsAlike = fc.property(fc.date(), fc.nat(100_000), (at, later) => {
    const record = Object.freeze({ at, id: 1, next: new Date(at.getTime() + later), nested: { at } });
    expect(jsonLine(record)).toBe(`${JSON.stringify(record)}\n`);
  });
  fc.assert(spellsAlike, { seed: 1, numRuns: 500 });
});
