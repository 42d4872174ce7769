import { valueState, z } from 'drey';
import { testFunction } from 'drey/testing';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { between, forAll, play, scripts, unordered } from '../testing/random.fixture.ts';

const METHODS = [
  'registerEventTimeTimer',
  'deleteEventTimeTimer',
  'registerProcessingTimeTimer',
  'deleteProcessingTimeTimer',
];
const calls = fc.array(fc.record({ method: fc.constantFrom(...METHODS), by: between(0, 9) }), { maxLength: 5 });
const domainOf = (method) => (method.includes('Event') ? 'event' : 'processing');
const keyBy = () => 'k';

test('timers agree with a set of them, under disorder and restores', () =>
  forAll({ script: scripts({ calls }) }, async ({ script }) => {
    const build = (input) =>
      input
        .keyBy(({ key }) => key)
        .process('p', {
          processElement({ calls }, { timers, timestamp }) {
            for (const { method, by } of calls)
              timers[method](by + (domainOf(method) === 'event' ? timestamp : timers.currentProcessingTime()));
          },
          onTimer: (timestamp, ctx, out) => out.collect({ key: ctx.key, domain: ctx.timeDomain, timestamp }),
        });
    const pending = new Map();
    await play(build, script, (step, { emitted, harness }) => {
      for (const { method, by } of step.record?.calls ?? []) {
        const domain = domainOf(method);
        const timer = { key: step.record.key, domain, timestamp: by + (domain === 'event' ? step.time : harness.now) };
        if (method.startsWith('register')) pending.set(JSON.stringify(timer), timer);
        else pending.delete(JSON.stringify(timer));
      }
      const limits = { event: step.watermark ?? -Infinity, processing: harness.now - 1 };
      const due = [...pending.values()].filter(({ domain, timestamp }) => timestamp <= limits[domain]);
      for (const timer of due) pending.delete(JSON.stringify(timer));

      const fired = emitted.map(({ value }) => value);
      expect(unordered(fired)).toEqual(unordered(due));
      expect(fired).toEqual(fired.toSorted((a, b) => a.timestamp - b.timestamp));
      for (const { value, timestamp } of emitted)
        expect(timestamp).toBe(value.domain === 'event' ? value.timestamp : undefined);
      expect(unordered(harness.timers())).toEqual([...pending.keys()].sort());
    });
  }));

const renewing = {
  processElement: (_, ctx) => ctx.timers.registerEventTimeTimer(ctx.timestamp),
  onTimer(time, ctx, out) {
    out.collect(time);
    ctx.timers.registerEventTimeTimer(time + 10);
  },
};

test('a timer that a timer sets fires in the same round', async () => {
  const harness = await testFunction(renewing, { keyBy });
  harness.push('x', 5);
  harness.watermark(30);
  expect(harness.output()).toEqual([5, 15, 25]);
});

test('a drain fires nothing later than the latest pending timer, so one that renews itself ends', async () => {
  const harness = await testFunction(renewing, { keyBy });
  harness.push('x', 5);
  harness.push('x', 28);
  await harness.drain();
  expect(harness.output()).toEqual([5, 15, 25, 28]);
});

test('a processing timer that fell due while the job was stopped fires right after the restore', async () => {
  const fn = {
    processElement: (_, ctx) => ctx.timers.registerProcessingTimeTimer(50),
    onTimer: (time, _, out) => out.collect(time),
  };
  const before = await testFunction(fn, { keyBy });
  before.push('x');
  expect((await testFunction(fn, { keyBy, from: await before.snapshot(), now: 1000 })).output()).toEqual([50]);
});

test.each([
  [49, 'kept'],
  [50, undefined],
])('under an event TTL of 50, a timer at %i sees %s however far the watermark jumps', async (delay, seen) => {
  const fn = {
    state: { note: valueState(z.string(), { ttl: { after: 50, clock: 'event' } }) },
    processElement(_, ctx) {
      ctx.state.note.update('kept');
      ctx.timers.registerEventTimeTimer(ctx.timestamp + delay);
    },
    onTimer: (_, ctx, out) => out.collect({ seen: ctx.state.note.value() }),
  };
  const harness = await testFunction(fn, { keyBy });
  harness.push('x', 100);
  harness.watermark(10_000);
  expect(harness.output()).toEqual([{ seen }]);
});
