import { readFileSync } from 'node:fs';
import { broadcastState, defineJob, generatorSource, tumbling, z } from 'drey';
import { testJob, testStream } from 'drey/testing';
import { expect, test } from 'vitest';
import { drey } from '../../cli/drey.fixture.ts';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';

async function runtimeOf(prepare = () => {}) {
  let runtime;
  const job = defineJob('shop', { params: z.object({ limit: z.int() }) }, (job) => {
    prepare(job);
    job
      .source('in', generatorSource({ count: 0, generate: Number }))
      .map('m', { open: (given) => (runtime = given), map: String });
  });
  const harness = await testJob(job, { params: { limit: '5' } });
  return { runtime, harness };
}

test('a function is told where it runs, and gets the parameters, files and variables of its job', async () => {
  const at = scratch({ 'rates.txt': '\ufeffeur 1' });
  const { runtime } = await runtimeOf((job) => {
    job.cacheFile('rates', at('rates.txt'));
    job.broadcastVariable('hot', async () => new Set(['a']));
  });
  expect(runtime).toMatchObject({
    jobName: 'shop',
    taskName: 'm',
    subtaskIndex: 0,
    parallelism: 1,
    attempt: 0,
    params: { limit: 5 },
  });
  expect([runtime.cachedFile('rates').text(), [...runtime.broadcastVariable('hot')]]).toEqual(['eur 1', ['a']]);
  expect(() => runtime.broadcastVariable('hot').add('b')).toThrow('was changed');
  expect(() => runtime.cachedFile('other')).toThrow('the job has "rates"');
});

test('a cached file that is missing stops the job from opening', async () => {
  expect(await failureOf(() => runtimeOf((job) => job.cacheFile('rates', 'absent.txt')))).toMatchObject({
    code: 'NOT_FOUND',
  });
});

test('metrics form a tree', async () => {
  const { runtime, harness } = await runtimeOf();
  const group = runtime.metrics.addGroup('cart').addGroup('region', 'eu');
  group.counter('added').inc(3);
  group.counter('added').dec();
  group.gauge('open', () => 7);
  for (let value = 1; value <= 100; value++) group.histogram('size').update(value);
  group.meter('sales').markEvent(30);
  harness.advanceClock('10s');
  const own = harness.metrics().filter(({ labels }) => labels.region === 'eu');
  expect(Object.fromEntries(own.map(({ name, value }) => [name, value]))).toEqual({
    'cart.added': 2,
    'cart.open': 7,
    'cart.size': { count: 100, min: 1, max: 100, mean: 50.5, p50: 50, p95: 95, p99: 99 },
    'cart.sales': { count: 30, rate: 3 },
  });
  expect(() => group.gauge('added', () => 0)).toThrow('is a counter already');
  expect(() => Array.from({ length: 10_000 }, (_, id) => group.addGroup('id', String(id)).counter('n'))).toThrow(
    '10000',
  );
});

test('the built-in metrics count records, late ones, timers, state and updates', async () => {
  const rules = {
    broadcast: { rules: broadcastState(z.int(), z.int()) },
    processElement: (n, _, out) => out.collect(n),
    processBroadcastElement: (n, ctx) => ctx.broadcast.rules.put(n, n),
  };
  const build = (input, updates) =>
    input
      .connect(updates.broadcast())
      .process('rules', rules)
      .keyBy(String)
      .window(tumbling(10), { late: 'drop' })
      .reduce('w', (a) => a);
  const harness = await testStream(build, { now: 100 });
  for (const time of [1, 12, 25]) harness.push('a', time);
  harness.push2(1);
  harness.watermark(9);
  harness.push('a', 2);
  const of = (uid) =>
    Object.fromEntries(
      harness
        .metrics()
        .filter(({ operator }) => operator === uid)
        .map(({ name, value }) => [name.slice(5), value]),
    );
  expect(of('w')).toMatchObject({
    recordsIn: 4,
    recordsOut: 1,
    lateRecords: 1,
    timers: 2,
    stateRows: 2,
    watermark: 9,
    watermarkLag: 91,
  });
  expect(of('rules')).toMatchObject({ broadcastUpdates: 1, stateRows: 1 });
});

test('the command tags every line of the log, shows no control character, and appends metrics to a file', () => {
  const at = scratch({
    'job.ts': `import { defineJob, generatorSource } from 'drey';
      export default defineJob('shop', (job) => job.source('in', generatorSource({ count: 2, generate: Number })).map('m', {
        open({ logger }) { logger.info('quiet'); logger.warn('%d left\\n\\x1b[2Jforged', 3); }, map: String }));`,
  });
  const { stderr } = drey(['run', 'job.ts', '--log-level', 'warn', '--metrics', 'm.ndjson'], { cwd: at() });
  expect(stderr).toMatch(/^\S+Z WARN {2}\[shop m#0\] 3 left\n\S+Z WARN {2}\[shop m#0\] \\u001b\[2Jforged\nJob/);
  const metrics = readFileSync(at('m.ndjson'), 'utf8').trim().split('\n').map(JSON.parse);
  expect(metrics).toContainEqual(expect.objectContaining({ operator: 'm', name: 'drey.recordsOut', value: 2 }));
});
