import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runs } from '../core/schema/random.fixture.ts';
import { jsonText } from './json-text.ts';

test('what JSON.stringify can write is written alike, also beside a bigint', () => {
  const strings = fc.string({ unit: fc.nat(0xffff).map((unit) => String.fromCharCode(unit)) });
  const values = fc.oneof(fc.jsonValue(), fc.date(), strings, fc.string());
  const property = fc.property(values, (value) => {
    expect(jsonText(value)).toBe(JSON.stringify(value));
    expect(jsonText([value, 1n])).toBe(JSON.stringify([value, 1]));
  });
  fc.assert(property, runs(1000));
});

test.each([
  ['{"n":18446744073709551617}', { n: 2n ** 64n + 1n, absent: undefined }],
  ['["NaN","-Infinity",null]', [Number.NaN, -Infinity, undefined]],
  ['{"1":["a"]}', new Map([[1, new Set(['a'])]])],
  ['[[[1],"AP8="]]', new Map([[[1], new Uint8Array([0, 255])]])],
])('what it cannot is kept: %s', (text, value) => {
  expect(jsonText(value)).toBe(text);
});
