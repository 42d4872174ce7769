import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bytesOf } from '../columns/column.ts';
import { anyRecords, runs } from '../schema/random.fixture.ts';
import { Packer } from './packer.ts';
import { Unpacker } from './unpacker.ts';

function roundTrip(values, packer = new Packer(), unpacker = new Unpacker(packer.shapes)) {
  packer.end = 0;
  for (const value of values) packer.pack(value);
  unpacker.beginCopy(bytesOf(packer.words.subarray(0, packer.end)));
  const result = values.map(() => unpacker.unpack());
  expect(unpacker.at).toBe(packer.end);
  return result;
}

test('any plain values come back equal, batch after batch', () => {
  const property = fc.property(fc.array(fc.array(anyRecords), { maxLength: 4 }), (batches) => {
    const packer = new Packer();
    const unpacker = new Unpacker(packer.shapes);
    for (const values of batches) deepStrictEqual(roundTrip(values, packer, unpacker), values);
  });
  fc.assert(property, runs(200));
});

test('objects keep their keys and the order of those, however many shapes there are', () => {
  const wide = Object.fromEntries(Array.from({ length: 200 }, (_, i) => [`f${i}`, i]));
  const values = [{ a: 1, b: 2 }, { b: 2, a: 1 }, { a: 1 }, {}, wide];
  for (let i = 0; i < 600; i++) values.push({ a: i, [`k${i}`]: { a: [i] } });
  const packer = new Packer();
  expect(JSON.stringify(roundTrip(values, packer))).toBe(JSON.stringify(values));
  expect(packer.shapes.length).toBeLessThan(300);
});

const cyclic = {};
cyclic.self = cyclic;

test.each([
  ['a function', { run() {} }],
  ['a symbol', [Symbol('s')]],
  ['an instance of URL', { at: new URL('file:///a') }],
  ['itself', cyclic],
])('a value that holds %s is refused', (what, value) => {
  expect(() => new Packer().pack(value)).toThrow(`holds ${what}`);
});
