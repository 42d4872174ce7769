// The model gives every window a list of its own, as Flink does. It knows nothing of panes or timers.
import { countWindow, session, sliding, z } from 'drey';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { between, forAll, KEYS, play, scripts, unordered } from '../testing/random.fixture.ts';

const sum = (ids) => ids.reduce((total, id) => total + 3 ** (id % 20), 0);
const describe = (total, { key, start, end }, firing) => ({ key, start, end, firing, total });

/** Four ways to the same result, each with another kind of stored content. */
const FUNCTIONS = {
  flat: (windows) =>
    windows.aggregate('w', {
      accumulator: z.number(),
      create: () => 0,
      add: (total, { id }) => total + sum([id]),
      merge: (a, b) => a + b,
      result: describe,
    }),
  growing: (windows) =>
    windows.aggregate('w', {
      accumulator: z.array(z.int()),
      create: () => [],
      add: (ids, { id }) => ids.push(id) && ids,
      merge: (a, b) => a.push(...b) && a,
      result: (ids, ...rest) => describe(sum(ids.splice(0)), ...rest),
    }),
  reduce: (windows) =>
    windows.reduce('w', (a, b) => Object.assign(a, { ids: [...(a.ids ?? [a.id]), ...(b.ids ?? [b.id])] }), {
      result: ({ id, ids = [id] }, ...rest) => describe(sum(ids), ...rest),
    }),
  process: (windows) =>
    windows.process('w', {
      process: (records, ctx, out) => out.collect(describe(sum(records.map(({ id }) => id)), ctx, ctx.firing)),
    }),
};
const functions = fc.constantFrom(...Object.keys(FUNCTIONS));
const job = (fn, assigner, options) => (input) =>
  FUNCTIONS[fn](input.keyBy(({ key }) => key).window(assigner, options));

class Model {
  windows = [];
  time = -Infinity;

  constructor(shape, lateness) {
    Object.assign(this, { shape, lateness });
  }

  add({ key, id }, time) {
    const joined = this.windowsFor(key, time).filter(({ end }) => end - 1 + this.lateness > this.time);
    for (const window of joined) {
      const within = (old) => old.key === key && (this.shape.gap ? touch(old, window) : old.start === window.start);
      window.ids = [...this.windows.filter(within).flatMap(({ ids }) => ids), id];
      this.windows = [...this.windows.filter((old) => !within(old)), window];
    }
    const isLate = joined.length === 0 && time + this.lateness <= this.time;
    return {
      isLate,
      results: results(
        joined.filter(({ end }) => end - 1 <= this.time),
        'late',
      ),
    };
  }

  advance(time) {
    const complete = this.windows.filter(({ end }) => end - 1 > this.time && end - 1 <= time);
    this.time = time;
    this.windows = this.windows.filter(({ end }) => end - 1 + this.lateness > time);
    return results(complete, 'onTime');
  }

  windowsFor(key, time) {
    const { size, step, offset, gap } = this.shape;
    if (gap) {
      const own = { key, start: time, end: time + gap };
      const all = [own, ...this.windows.filter((other) => other.key === key && touch(own, other))];
      return [{ key, start: Math.min(...all.map((w) => w.start)), end: Math.max(...all.map((w) => w.end)) }];
    }
    return Array.from({ length: size }, (_, back) => time - back)
      .filter((start) => (start - offset) % step === 0)
      .map((start) => ({ key, start, end: start + size }));
  }
}

const touch = (a, b) => a.start <= b.end && b.start <= a.end;
const results = (windows, firing) => windows.map((window) => describe(sum(window.ids), window, firing));

const shapes = fc.oneof(
  fc.record({ size: between(1, 20), step: between(1, 12), offset: between(-15, 15) }),
  between(1, 12).map((size) => ({ size, step: size, offset: 0 })),
  fc.record({ gap: between(1, 10) }),
);
const assignerOf = ({ size, step, offset, gap }, clock) =>
  gap ? session(gap, { clock }) : sliding(size, step, { offset, clock });

test('event-time windows agree with the model, with lateness, disorder and restores', () =>
  forAll(
    { shape: shapes, lateness: fc.oneof(fc.constant(0), between(1, 15)), fn: functions, script: scripts() },
    async ({ shape, lateness, fn, script }) => {
      const model = new Model(shape, lateness);
      const build = job(fn, assignerOf(shape, 'event'), { allowedLateness: lateness });
      await play(build, script, (step, { emitted, late, harness }) => {
        const added = step.record && model.add(step.record, step.time);
        const expected = 'watermark' in step ? model.advance(step.watermark) : (added?.results ?? []);
        expect(unordered(emitted)).toEqual(unordered(expected.map((value) => ({ value, timestamp: value.end - 1 }))));
        expect(late).toEqual(added?.isLate ? [step.record] : []);
        if (model.windows.length === 0) expect([...harness.state('windows'), ...harness.timers()]).toEqual([]);
      });
    },
    400,
  ));

test('processing-time windows agree with the model', () =>
  forAll({ shape: shapes, fn: functions, script: scripts() }, async ({ shape, fn, script }) => {
    const model = new Model(shape, 0);
    await play(job(fn, assignerOf(shape, 'processing')), script, (step, { emitted, harness }) => {
      if (step.record) model.add(step.record, harness.now);
      const expected = model.advance(step.drain ? Infinity : harness.now - 1);
      expect(unordered(emitted)).toEqual(unordered(expected.map((value) => ({ value }))));
    });
  }));

test('early results show what the open windows hold, and leave the others as they are', () =>
  forAll(
    { shape: shapes, every: between(1, 9), fn: functions, script: scripts() },
    async ({ shape, every, fn, script }) => {
      const model = new Model(shape, 3);
      const due = new Map();
      const build = job(fn, assignerOf(shape, 'event'), { allowedLateness: 3, early: every });
      await play(build, script, (step, { emitted, harness }) => {
        const expected = 'watermark' in step ? model.advance(step.watermark) : [];
        if (step.record) {
          const { key, id } = step.record;
          expected.push(...model.add(step.record, step.time).results);
          const isTaken = model.windows.some(({ ids }) => ids.includes(id));
          if (isTaken && !due.has(key)) due.set(key, (Math.floor(harness.now / every) + 1) * every);
        }
        for (const key of KEYS.filter((key) => due.get(key) <= harness.now)) {
          due.delete(key);
          expected.push(
            ...results(
              model.windows.filter((w) => w.key === key && w.end - 1 > model.time),
              'early',
            ),
          );
        }
        expect(unordered(emitted.map(({ value }) => value))).toEqual(unordered(expected));
      });
    },
  ));

test("count windows hold a key's last records", () =>
  forAll(
    { size: between(1, 7), step: between(1, 7), fn: functions, script: scripts() },
    async ({ size, step, fn, script }) => {
      const seen = new Map(KEYS.map((key) => [key, []]));
      await play(job(fn, countWindow(size, step)), script, ({ record, drain }, { emitted }) => {
        seen.get(record?.key)?.push(record.id);
        const expected = [...seen]
          .filter(([key, ids]) => (drain ? ids.length % step !== 0 : key === record?.key && ids.length % step === 0))
          .map(([key, ids]) => [key, sum(ids.slice(Math.max(0, Math.ceil(ids.length / step) * step - size)))])
          .filter(([, total]) => total > 0);
        expect(unordered(emitted.map(({ value }) => [value.key, value.total]))).toEqual(unordered(expected));
      });
    },
  ));
