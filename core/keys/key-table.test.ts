import fc from 'fast-check';
import { expect, test } from 'vitest';
import { KeyTable } from './key-table.ts';
import { KeyList } from './words.ts';

test.each([Infinity, 500])('a key keeps its slot while in use, and shares it with none (most keys: %d)', (most) => {
  const [slotOf, keyIn] = [new Map(), new Map()];
  let capacity = 0;
  const table = new KeyTable({
    isInUse: (slot) => keyIn.has(slot),
    grow: (to) => (capacity = to),
    mostKeys: () => most,
  });
  const numbers = fc.sample(fc.noBias(fc.nat(50_000)), { seed: 1, numRuns: 100_000 });
  for (let round = 0; numbers.length > 0; round++) {
    const texts = numbers.splice(-1 - ((round * 97) % 700)).map((n) => String(n % 3 ? n : n % 100).repeat(1 + (n % 4)));
    const [keys, slots] = [new KeyList(texts.length), new Int32Array(texts.length)];
    for (const text of texts) {
      keys.pushText(text);
      keys.seal();
    }
    table.find(keys, slots);
    const wrong = texts.filter((text, index) => {
      const slot = slots[index];
      const isRight = slot < capacity && (slotOf.get(text) ?? slot) === slot && (keyIn.get(slot) ?? text) === text;
      slotOf.set(text, slot);
      keyIn.set(slot, text);
      return !isRight;
    });
    expect(wrong).toEqual([]);
    for (const [text, slot] of slotOf) if (slotOf.size > 2000) slotOf.delete(text) && keyIn.delete(slot);
  }
  expect(capacity).toBeLessThan(10_000);
});
