// Every kind of keyed state against one model: a map of stamped entries for each key.
import { aggregatingState, listState, mapState, reducingState, valueState, z } from 'drey';
import { testFunction } from 'drey/testing';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { between, forAll, play, scripts, unordered } from '../testing/random.fixture.ts';

const Item = z.object({ n: z.int32(), text: z.string() });
const item = (n) => ({ n, text: `item ${n}` });
const range = (length, from) => Array.from({ length }, (_, index) => from + index);

/** One key's entries. A stamp is the time of the last touch, and never moves back. */
class Entries {
  map = new Map();
  added = 0;

  constructor(ttl, time) {
    Object.assign(this, { ttl, time });
  }

  live() {
    return [...this.map].filter(([, { stamp }]) => !this.ttl || stamp + this.ttl.after > this.time.now);
  }

  read(wanted = () => true) {
    this.map = new Map(this.live());
    const found = [...this.map].filter(([name]) => wanted(name));
    if (this.ttl?.refreshOnRead) for (const [name, { value }] of found) this.put(name, value);
    return found.map(([name, { value }]) => [name, value]);
  }

  get(name) {
    return this.read((each) => each === name)[0]?.[1];
  }

  put(name, value, floor = this.map.get(name)?.stamp ?? -Infinity) {
    this.map.set(name, { value, stamp: Math.max(floor, this.time.stamp) });
  }
}

const clear = [(state) => state.clear(), (model) => model.map.clear()];
const isEmpty = [(state) => state.isEmpty(), (model) => model.live().length === 0];
const sumOf = (a, b) => item(a.n + b.n);

/** For each kind, its descriptor and its calls: each on the real state, and on the model. */
const KINDS = {
  value: {
    describe: (options) => valueState(Item, options),
    calls: [[(s) => s.value(), (m) => m.get(0)], [(s, n) => s.update(item(n)), (m, n) => m.put(0, item(n))], clear],
  },
  reducing: {
    describe: (options) => reducingState(Item, sumOf, options),
    calls: [
      [(s) => s.get(), (m) => m.get(0)],
      [(s, n) => s.add(item(n)), (m, n) => m.put(0, sumOf(m.get(0) ?? item(0), item(n)))],
      clear,
    ],
  },
  aggregating: {
    describe: (options) =>
      aggregatingState(
        { accumulator: z.array(z.int()), create: () => [], add: (all, n) => all.push(n) && all },
        options,
      ),
    calls: [
      [(s) => s.get(), (m) => m.get(0)],
      [(s, n) => s.add(n), (m, n) => m.put(0, [...(m.get(0) ?? []), n])],
      clear,
    ],
  },
  list: {
    describe: (options) => listState(Item, options),
    calls: [
      [(s) => s.get(), (m) => m.read().map(([, value]) => value)],
      [(s, n) => s.add(item(n)), (m, n) => m.put(m.added++, item(n))],
      [
        (s, n) => s.addAll(range(n, 0).map(item)),
        (m, n) => range(n, 0).forEach((each) => void m.put(m.added++, item(each))),
      ],
      [
        (s, n) => s.update(range(n % 4, n).map(item)),
        (m, n) => {
          const newest = Math.max(...m.live().map(([, { stamp }]) => stamp));
          m.map.clear();
          for (const each of range(n % 4, n)) m.put(m.added++, item(each), newest);
        },
      ],
      isEmpty,
      clear,
    ],
  },
  ...Object.fromEntries(
    [
      ['map by number', z.int32(), (n) => n],
      ['map by text', z.string(), (n) => `#${n}`],
    ].map(([name, schema, nameOf]) => [
      name,
      {
        describe: (options) => mapState(schema, Item, options),
        calls: [
          [(s, n) => s.get(nameOf(n)), (m, n) => m.get(nameOf(n))],
          [(s, n) => s.contains(nameOf(n)), (m, n) => m.get(nameOf(n)) !== undefined],
          [(s, n) => s.put(nameOf(n), item(n)), (m, n) => m.put(nameOf(n), item(n))],
          [
            (s, n) => s.putAll(range(n, 0).map((k) => [nameOf(k), item(n)])),
            (m, n) => range(n, 0).forEach((k) => void m.put(nameOf(k), item(n))),
          ],
          [(s, n) => s.remove(nameOf(n)), (m, n) => void m.map.delete(nameOf(n))],
          [(s) => unordered([...s.entries()]), (m) => unordered(m.read())],
          [
            (s, n) => {
              for (const [key, value] of s.entries()) if (value.n < n) s.remove(key);
            },
            (m, n) => {
              for (const [key, value] of m.read()) if (value.n < n) m.map.delete(key);
            },
          ],
          isEmpty,
          clear,
        ],
      },
    ]),
  ),
};

const ttls = fc.option(
  fc.record({ after: between(1, 30), clock: fc.constantFrom('event', 'processing'), refreshOnRead: fc.boolean() }),
  { nil: undefined },
);

test.each(Object.keys(KINDS))(
  '%s state agrees with the model, under every TTL and across backends and restores',
  (kind) => {
    const { describe, calls } = KINDS[kind];
    const fields = { call: between(0, calls.length - 1), n: between(0, 40) };
    return forAll(
      { ttl: ttls, script: scripts(fields) },
      async ({ ttl, script }) => {
        const build = (input) =>
          input
            .keyBy(({ key }) => key)
            .map('m', { state: { s: describe({ ttl }) }, map: ({ call, n }, ctx) => [calls[call][0](ctx.state.s, n)] });
        const time = { now: -Infinity };
        const models = new Map(['a', 'b', 'c'].map((key) => [key, new Entries(ttl, time)]));
        await play(build, script, ({ record, watermark, drain, ...step }, { emitted, harness }) => {
          if (ttl?.clock !== 'event') time.now = time.stamp = harness.now;
          else if (!drain) Object.assign(time, { now: watermark ?? time.now, stamp: step.time });
          if (record) expect(emitted[0].value).toEqual([calls[record.call][1](models.get(record.key), record.n)]);
          if (!step.restore && !step.checkpoint && !drain) return;
          const stored = [...models].flatMap(([key, model]) =>
            model.live().map(([, { value, stamp }]) => [key, value, ttl && stamp]),
          );
          const rows = harness.state('s').map(({ key, value, last_access }) => [key, value, last_access?.getTime()]);
          expect(unordered(rows)).toEqual(unordered(stored));
        });
      },
      80,
    );
  },
);

const run = (state, options) =>
  testFunction({ state, map: ({ act }, ctx) => [ACTS[act](ctx.state)] }, { keyBy: ({ key = 'k' }) => key, ...options });
const ACTS = {
  write({ value, list, map }) {
    value.update(1);
    list.add(1);
    map.put('x', 1);
  },
  read: ({ value, list, map }) => [value.value(), list.get()[0], map.get('x')],
  null({ value }) {
    value.update(5);
    value.update(null);
    return value.value();
  },
};
const three = (ttl) => ({
  value: valueState(z.int(), { ttl }),
  list: listState(z.int(), { ttl }),
  map: mapState(z.string(), z.int(), { ttl }),
});
const readAt = (harness, time) => {
  harness.setClock(time);
  harness.push({ act: 'read' });
  return harness.output().at(-1)[0];
};
const GONE = [undefined, undefined, undefined];

test('written at 100 with a TTL of 50, entries are alive at 149 and gone at 150', async () => {
  const harness = await run(three(50), { now: 100 });
  harness.push({ act: 'write' });
  expect([readAt(harness, 149), readAt(harness, 150)]).toEqual([[1, 1, 1], GONE]);
});

test('the clock runs while the job is stopped', async () => {
  const before = await run(three('10m'));
  before.push({ act: 'write' });
  expect(readAt(await run(three('10m'), { from: await before.snapshot(), now: 660_000 }), 660_000)).toEqual(GONE);
});

test('returnExpired gives an entry that has not been cleaned up one last time', async () => {
  const state = three({ after: 50, clock: 'event', returnExpired: true });
  const fn = { state, map: (_, ctx) => [ACTS.write(ctx.state), ACTS.read(ctx.state), ACTS.read(ctx.state)].slice(1) };
  const harness = await testFunction(fn, { keyBy: () => 'k' });
  harness.watermark(1000);
  harness.push('x', 100);
  expect(harness.output()).toEqual([[[1, 1, 1], GONE]]);
});

test('after writing 5 and then null, a read gives nothing and no row is saved', async () => {
  const harness = await run(three());
  harness.push({ act: 'null' });
  expect([harness.output(), harness.state('value')]).toEqual([[[undefined]], []]);
});

test('expired entries are cleaned up with no traffic and no read', async () => {
  const harness = await run(three('1h'));
  for (let key = 0; key < 2000; key++) harness.push({ act: 'write', key: `key ${key}` });
  const rows = () =>
    harness
      .metrics()
      .filter(({ name }) => name === 'drey.stateRows')
      .map(({ value }) => value);
  harness.advanceClock('59m');
  expect(rows()).toEqual([2000, 2000, 2000]);
  harness.advanceClock('1m');
  expect(rows()).toEqual([0, 0, 0]);
});

test('keys that come and go leave the others their own state', async () => {
  const fn = {
    state: { seen: valueState(z.string()) },
    map(key, ctx) {
      const before = ctx.state.seen.value();
      ctx.state.seen.update(key.endsWith('0') ? key : undefined);
      return before;
    },
  };
  const harness = await testFunction(fn, { keyBy: (key) => key });
  const keys = range(5000, 0).map((n) => `key ${n}`);
  for (const key of [...keys, ...keys]) harness.push(key);
  expect(harness.output()).toEqual([
    ...keys.map(() => undefined),
    ...keys.map((key) => (key.endsWith('0') ? key : undefined)),
  ]);
});

test('only a write changes what is stored', async () => {
  const Tags = z.object({ tags: z.array(z.string()) });
  const fn = {
    state: { value: valueState(Tags), list: listState(Tags), map: mapState(z.int(), Tags) },
    map(_, { state: { value, list, map } }) {
      const given = { tags: ['kept'] };
      value.update(given);
      list.add(given);
      map.put(1, given);
      for (const each of [given, value.value(), list.get()[0], map.get(1)]) each.tags.push('stray');
      return [value.value(), list.get()[0], map.get(1)];
    },
  };
  const harness = await testFunction(fn, { keyBy: () => 'k' });
  harness.push('x');
  expect(harness.output()).toEqual([new Array(3).fill({ tags: ['kept'] })]);
});
