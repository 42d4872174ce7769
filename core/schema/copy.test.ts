import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileCopyAny } from './copy.ts';
import { anyRecords, runs } from './random.fixture.ts';

function objectsIn(value) {
  if (typeof value !== 'object' || value === null) return [];
  return [
    value,
    ...(value instanceof Map || value instanceof Set ? [...value] : Object.values(value)).flatMap(objectsIn),
  ];
}

test('one copier gives equal records that share nothing, as their shapes change', () => {
  const property = fc.property(fc.array(anyRecords), (records) => {
    const copy = compileCopyAny();
    for (const record of [...records, ...records]) {
      const [copied, originals] = [copy(record), new Set(objectsIn(record))];
      deepStrictEqual(copied, record);
      expect(objectsIn(copied).filter((object) => originals.has(object))).toEqual([]);
    }
  });
  fc.assert(property, runs(200));
});

test('fields that are added, missing or in another order are copied as they are', () => {
  const records = [{ a: 1, b: 2 }, { b: 1, a: 2 }, { a: 1 }, { a: 1, b: 2, c: 3 }, { a: { b: 1 }, b: null }, {}];
  expect(records.map(compileCopyAny()).map(Object.entries)).toEqual(records.map(Object.entries));
});
