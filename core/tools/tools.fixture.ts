// A job with every kind of state, and ways to compare savepoints.
import { inspect } from 'node:util';
import fc from 'fast-check';
import {
  broadcastState,
  defineJob,
  generatorSource,
  listState,
  mapState,
  reducingState,
  valueState,
  z,
} from '../../index.ts';
import { testJob } from '../../testing.ts';
import { openSavepoint } from '../../toolkit.ts';
import { visitKeys } from '../savepoint/jobs.fixture.ts';
import { scratch } from '../scratch.fixture.ts';

/** No timer this late ever fires. */
export const FAR = 2 ** 46;
export const upTo = (length) => Array.from({ length }, (_, index) => index);
export const between = (min, max) => fc.integer({ min, max });
export const unread = () => generatorSource({ count: 0, generate() {} });

/** Gives a function that names a new folder each time. */
export function folders() {
  const at = scratch();
  let count = 0;
  return () => at(String(count++));
}

export async function saved(job, options) {
  const savepoint = scratch()('sp');
  await visitKeys(job, { savepoint, ...options });
  return savepoint;
}

/** The job that `visitKeys` runs, for tools that only look at it. */
export const declaring = ({ uid = 'op', state, keySchema = z.string(), keyOptions }, options = {}) =>
  defineJob('test', options, (job) => {
    job
      .source('in', unread())
      .keyBy(String, keySchema, keyOptions)
      .process(uid, { state, processElement() {}, onTimer() {} });
  });

/** A record without `n` emits all that its key can see. */
export const everyKind = ({ schema = z.int32(), mapKey = z.int32(), ...options } = {}) =>
  defineJob('test', (job) => {
    const watermarks = { timestamp: ({ time }) => time, maxDelay: 10 };
    const rules = job.source('rules', unread(), { watermarks }).broadcast({ wait: false });
    job
      .source('in', unread(), { watermarks })
      .keyBy(({ key }) => key)
      .connect(rules)
      .process('op', {
        state: {
          one: valueState(schema, options),
          list: listState(schema, options),
          map: mapState(mapKey, schema, options),
          sum: reducingState(schema, (a, b) => a + b, options),
        },
        broadcast: { rules: broadcastState(mapKey, schema, options) },
        processBroadcastElement: ({ n }, ctx) => ctx.broadcast.rules.put(n % 7, n),
        processElement({ n }, { state: { one, list, map, sum }, timers, broadcast }, out) {
          if (n === undefined) {
            const [entries, rules] = [map, broadcast.rules].map((each) => new Map(each.entries()));
            return out.collect({ one: one.value(), list: list.get(), map: entries, sum: sum.get(), rules });
          }
          if (n % 11 === 0) return [one, list, map, sum][n % 4].clear();
          if (n % 2) one.update(n);
          if (n % 3) sum.add(n);
          if (n % 5 === 0) timers[n % 2 ? 'registerEventTimeTimer' : 'registerProcessingTimeTimer'](FAR + n);
          list.add(n);
          map.put(n % 4, n);
        },
        onTimer() {},
      })
      .sink('out', { write() {} });
  });

export const KEYS = ['a', 'b', 'c', 'd', "it's", 'é'];

export const histories = fc.array(
  fc.record({ key: fc.constantFrom(...KEYS), n: between(1, 99), tick: between(0, 3), lag: between(0, 20) }),
  { minLength: 1, maxLength: 50, size: 'max' },
);

/** A snapshot of `everyKind`. Earlier ones on the way leave it with several chunks, and dead rows in them. */
export async function afterHistory(history, options) {
  const harness = await testJob(everyKind(options));
  for (const { key, n, tick, lag } of history) {
    harness.advanceClock(tick);
    const record = { key, n, time: harness.now - lag };
    harness.push('in', record);
    if (lag % 3 === 0) harness.push('rules', record);
    if (lag % 7 === 0) await harness.snapshot();
  }
  return harness.snapshot();
}

export const opened = (savepoint) => (typeof savepoint === 'string' ? openSavepoint(savepoint) : savepoint);

/** The rows of each of an operator's states. */
export async function tablesIn(savepoint, uid = 'op') {
  const [open, tables] = [await opened(savepoint), {}];
  for (const { name } of open.inspect().operators.find((operator) => operator.uid === uid).states) {
    tables[name] = [];
    for await (const row of open.rows(`${uid}.${name}`)) tables[name].push(row);
  }
  return tables;
}

/** Tables as text, in which the order of rows does not count. */
export const linesOf = (tables) =>
  Object.entries(tables)
    .flatMap(([name, rows]) =>
      rows.map((row) => name + inspect(row, { depth: null, sorted: true, breakLength: Infinity })),
    )
    .sort();

export const linesIn = async (savepoint, uid) => linesOf(await tablesIn(savepoint, uid));
