import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DreyError, defineJob, fileSink, fileSource, generatorSource, runJob, startJob, z } from 'drey';
import { expect, test } from 'vitest';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';
import { systemClock } from '../../core/time.ts';
import { localStorage } from '../../formats/storage.ts';
import { listSource } from '../operators/source.fixture.ts';
import { startIn } from '../run/start-job.ts';
import { collect } from './connectors.fixture.ts';

const writing = (folder, count, generate = (i) => i, options = {}) =>
  defineJob('write', (job) => {
    job.source('numbers', generatorSource({ count, generate })).sink('output', fileSink(folder, options));
  });
const upTo = (count) => Array.from({ length: count }, (_, i) => i);
const visibleNames = (folder) => readdirSync(folder).filter((name) => !name.startsWith('.'));
const visible = (folder) =>
  visibleNames(folder).flatMap((name) => readFileSync(join(folder, name), 'utf8').trim().split('\n').map(Number));

const fullDisk = () => new DreyError('IO_FAILED', 'No space left on device.');
const runOn = (storage, job, options) => startIn({ storage: { ...localStorage, ...storage } }, job, options).done;
/** Stops after the savepoint is whole, but before the output is committed. */
const CUT_BEFORE_COMMIT = {
  rename: (from, to) => (to.endsWith('.ndjson') ? Promise.reject(fullDisk()) : localStorage.rename(from, to)),
};

test('output is hidden while the job runs, and then appears as one part', async () => {
  const out = scratch()('deep/out');
  let meanwhile;
  await runJob(
    writing(out, 50_000, (i) => {
      if (i === 49_999) meanwhile = readdirSync(out);
      return i;
    }),
  );
  expect(readdirSync(out)).toEqual([expect.stringMatching(/^part-00000001-0-[\da-f]+-[\da-f]+-00000\.ndjson$/)]);
  expect(meanwhile).toEqual([`.${readdirSync(out)[0]}`]);
  expect(visible(out)).toEqual(upTo(50_000));
});

test('what the sink writes, a file source reads back', async () => {
  const out = scratch()('out');
  const schema = z.object({ id: z.int64(), at: z.date(), tags: z.set(z.string()), by: z.map(z.int32(), z.string()) });
  const record = { id: 2n ** 63n - 1n, at: new Date(5), tags: new Set(['a\nb']), by: new Map([[1, '😀']]) };
  await runJob(writing(out, 1, () => record));
  expect(await collect(fileSource(out, { schema }))).toEqual([record]);
});

test('write 50, stop without a drain, resume, write 50: exactly 100 are visible', async () => {
  const at = scratch();
  await runJob(writing(at('out'), 50), { savepoint: at('saved') });
  expect(visible(at('out'))).toEqual(upTo(50));
  await runJob(writing(at('out'), 100), { from: at('saved') });
  expect(visible(at('out'))).toEqual(upTo(100));
});

test("a folder with another run's output is refused and left alone", async () => {
  const at = scratch({ 'other/mine.ndjson': '7\n' });
  await runJob(writing(at('out'), 3));
  for (const folder of ['out', 'other']) {
    expect(await failureOf(() => runJob(writing(at(folder), 5)))).toMatchObject({ code: 'OUTPUT_CONFLICT' });
  }
  expect([visible(at('out')), visible(at('other'))]).toEqual([upTo(3), [7]]);
});

test('the oldest of three savepoints names the later output, and replaces it only when asked', async () => {
  const at = scratch();
  await runJob(writing(at('out'), 10), { savepoint: at('1') });
  await runJob(writing(at('out'), 20), { from: at('1'), savepoint: at('2') });
  await runJob(writing(at('out'), 30), { from: at('2'), savepoint: at('3') });
  const refusal = await failureOf(() => runJob(writing(at('out'), 15), { from: at('1') }));
  expect(refusal.message).toMatch(/part-00000002.*part-00000003/);
  expect(refusal.hint).toContain('--rewind-output');
  expect(visible(at('out'))).toEqual(upTo(30));

  await runJob(writing(at('out'), 15), { from: at('1'), rewindOutput: true });
  expect(visible(at('out'))).toEqual(upTo(15));
  // Going on from 20 would leave out 15 to 19.
  await expect(runJob(writing(at('out'), 30), { from: at('2') })).rejects.toThrow('was rewound past this savepoint');
});

test('a job that fails mid-file leaves nothing, and its rerun commits each record once', async () => {
  const out = scratch()('out');
  const failing = (i) => (i < 40_000 ? i : JSON.parse('{'));
  expect(await failureOf(() => runJob(writing(out, 50_000, failing)))).toMatchObject({ code: 'FUNCTION_FAILED' });
  expect(readdirSync(out)).toEqual([]);
  await runJob(writing(out, 50_000));
  expect(visible(out)).toEqual(upTo(50_000));
});

test('the half-written part of a killed run is removed by the next restore', async () => {
  const at = scratch();
  await runJob(writing(at('out'), 5), { savepoint: at('saved') });
  writeFileSync(at('out', `.${readdirSync(at('out'))[0].replace('00000001', '00000002')}`), '5\n6');
  await runJob(writing(at('out'), 10), { from: at('saved') });
  expect(readdirSync(at('out'))).toHaveLength(2);
  expect(visible(at('out'))).toEqual(upTo(10));
});

test.each([
  ['writing a part', '.ndjson', 'write', 0],
  ['syncing a part', '.ndjson', 'close', 0],
  ['writing the savepoint', 'manifest', 'write', 1],
])('a disk that is full on %s leaves no visible output and no savepoint', async (_, name, step, hiddenParts) => {
  const at = scratch();
  const create = (path) => {
    const file = localStorage.create(path);
    const fail = { write: () => raise(), close: () => file.close().then(raise) };
    return path.includes(name) ? { ...file, [step]: fail[step] } : file;
  };
  const raise = () => {
    throw fullDisk();
  };
  const error = await failureOf(() => runOn({ create }, writing(at('out'), 50_000), { savepoint: at('saved') }));
  expect(error.code).toBe('IO_FAILED');
  expect([visibleNames(at()), visibleNames(at('out'))]).toEqual([['out'], []]);
  expect(readdirSync(at('out'))).toHaveLength(hiddenParts);
});

test.each(['out', 'moved'])('output that was saved but not committed appears on a restore into %s', async (name) => {
  const at = scratch();
  await failureOf(() => runOn(CUT_BEFORE_COMMIT, writing(at('out'), 5), { savepoint: at('saved') }));
  expect(visible(at('out'))).toEqual([]);
  renameSync(at('out'), at(name));
  await runJob(writing(at(name), 10), { from: at('saved'), onNotice() {} });
  expect(visible(at(name))).toEqual(upTo(10));
});

test('committed parts may be taken away between runs', async () => {
  const at = scratch();
  await runJob(writing(at('out'), 5), { savepoint: at('saved') });
  rmSync(at('out'), { recursive: true });
  await runJob(writing(at('out'), 7), { from: at('saved') });
  expect(visible(at('out'))).toEqual([5, 6]);
});

test('a path that is a file, or no path, is refused', async () => {
  const at = scratch({ taken: '' });
  await expect(runJob(writing(at('taken'), 1))).rejects.toThrow(`Cannot create the folder ${at('taken')}`);
  await expect(runJob(writing(7, 1))).rejects.toThrow('the path given to fileSink() is 7');
});

test('files roll by size, and their names keep the order', async () => {
  const out = scratch()('out');
  await runJob(writing(out, 30_000, undefined, { rollSize: '1kb' }));
  const sizes = readdirSync(out).map((name) => readFileSync(join(out, name)).length);
  expect(sizes.slice(0, -1).filter((size) => size < 1024 || size > 1030)).toEqual([]);
  expect(visible(out)).toEqual(upTo(30_000));
});

test('folders follow a field or a date, and their names stay inside the output', async () => {
  const at = scratch();
  const names = ['eu', '../up', '', '.', 'a/b'];
  const folderBy = (i) => [`region=${i % 2}`, names[i], new Date(Date.UTC(2027, 0, 1 + i, 23, 59))];
  await runJob(writing(at('out'), 5, undefined, { folderBy }));
  const folders = [
    '0/eu/2027-01-01',
    '1/%2e.%2fup/2027-01-02',
    '0/%00/2027-01-03',
    '1/%2e/2027-01-04',
    '0/a%2fb/2027-01-05',
  ];
  expect(folders.map((folder) => visible(at('out', `region=${folder}`)))).toEqual([[0], [1], [2], [3], [4]]);
  expect(readdirSync(at())).toEqual(['out']);
  await expect(runJob(writing(at('out'), 5, undefined, { folderBy }))).rejects.toThrow('output of another run');
  await expect(runJob(writing(at('new'), 6, undefined, { folderBy }))).rejects.toThrow('folderBy gave undefined');
});

test('more folders than can be open at once lose nothing', async () => {
  const out = scratch()('out');
  await runJob(writing(out, 1200, undefined, { folderBy: (i) => i % 600 }));
  expect(upTo(600).map((folder) => visible(join(out, String(folder))))).toEqual(upTo(600).map((i) => [i, i + 600]));
});

/** Writes what the test has put in `records`, and never ends. */
const following = (records, out, options) =>
  defineJob('follow', (job) => job.source('in', listSource({ records })).sink('output', fileSink(out, options)));

test('with rollAfter a file outlasts checkpoints, and an older one can take its end back', async () => {
  const [out, records, clock] = [scratch()('out'), [1, 2], { ...systemClock, now: () => Date.now() + skipped }];
  let skipped = 0;
  const job = startIn({ clock }, following(records, out, { rollAfter: '1h' }), {
    checkpointInterval: '1d',
    retain: 1000,
  });
  const checkpointAt = async (count) => {
    await expect.poll(async () => (await job.status()).recordsRead, { timeout: 10_000 }).toBe(count);
    return job.checkpoint();
  };
  const first = await checkpointAt(2);
  records.push(3);
  await checkpointAt(3);
  expect(visible(out)).toEqual([]);
  skipped = 3_600_000;
  await job.checkpoint();
  expect([readdirSync(out).length, visible(out)]).toEqual([1, [1, 2, 3]]);
  await job.stop();

  const back = (options) => startJob(following([1, 2], out), { from: first.path, onNotice() {}, ...options }).stop();
  await expect(back()).rejects.toThrow('holds output from after this savepoint');
  await back({ rewindOutput: true });
  expect(visible(out)).toEqual([1, 2]);
});
