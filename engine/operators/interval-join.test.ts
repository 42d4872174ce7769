import fc from 'fast-check';
import { expect, test } from 'vitest';
import { between, forAll, play, scripts, unordered } from '../testing/random.fixture.ts';

test('a join gives every pair that a nested loop does, and keeps only what can still be joined', () =>
  forAll(
    { from: between(-10, 10), width: between(0, 12), script: scripts({ second: fc.boolean() }) },
    async ({ from, width, script }) => {
      const to = from + width;
      const keyed = (stream) => stream.keyBy(({ key }) => key);
      const build = (left, right) =>
        keyed(left)
          .intervalJoin(keyed(right), { from, to })
          .process('j', { processElement: (left, right, ctx, out) => out.collect([ctx.key, left.id, right.id]) });
      const taken = [];
      let watermark = -Infinity;
      await play(build, script, ({ record, time, ...step }, { emitted, late, harness }) => {
        watermark = step.watermark ?? watermark;
        const isLate = record && time <= watermark;
        expect(late).toEqual(isLate ? [{ [record.second ? 'right' : 'left']: record }] : []);
        const own = record && !isLate && { ...record, time };
        const pairs = taken
          .filter((other) => own && other.key === own.key && other.second !== own.second)
          .map((other) => (own.second ? [other, own] : [own, other]))
          .filter(([left, right]) => right.time >= left.time + from && right.time <= left.time + to)
          .map(([left, right]) => ({
            value: [own.key, left.id, right.id],
            timestamp: Math.max(left.time, right.time),
          }));
        expect(unordered(emitted)).toEqual(unordered(pairs));
        if (own) taken.push(own);
        const useful = taken.filter(({ second, time }) => time + (second ? -from : to) > watermark);
        const stored = [...harness.state('left'), ...harness.state('right')];
        expect(unordered(stored.map(({ value }) => value.id))).toEqual(unordered(useful.map(({ id }) => id)));
      });
    },
  ));
