import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runs } from '../schema/random.fixture.ts';
import { Words } from './words.ts';

const texts = fc
  .constantFrom('binary-ascii', 'grapheme')
  .chain((unit) => fc.string({ unit, maxLength: 80, size: 'max' }));

test('a text is its length, its UTF-8 and zeros, whatever was there before and however little room is left', () => {
  const property = fc.property(fc.array(texts), fc.nat(24), (all, room) => {
    const words = new Words(new Int32Array(room).fill(-1));
    const expected = all.map((text) => {
      const length = Buffer.byteLength(text);
      const bytes = Buffer.alloc(4 + 4 * Math.ceil(length / 4));
      bytes.write(text, bytes.writeInt32LE(length));
      expect(words.pushText(text)).toBe(length);
      return bytes;
    });
    expect(words.bytes.toString('hex', 0, 4 * words.end)).toBe(Buffer.concat(expected).toString('hex'));
  });
  fc.assert(property, runs(300));
});
