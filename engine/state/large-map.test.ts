import { expect, test } from 'vitest';
import { seeded } from '../checkpoints/simulation.fixture.ts';
import { LargeMap } from './large-map.ts';

test('it acts as one Map while its entries spread over many', () => {
  const [random, large, model] = [seeded(1), new LargeMap(4), new Map()];
  for (let step = 0; step < 2000; step++) {
    const [key, other, removes] = [random(30), random(30), random(3) === 0];
    for (const map of [large, model]) removes ? map.delete(key) : map.set(key, step);
    expect([large.size, large.get(other)]).toEqual([model.size, model.get(other)]);
    expect([...large.values()].sort()).toEqual([...model.values()].sort());
  }
});
