import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../cli/drey.fixture.ts';
import { columnCodec } from '../../core/columns/codec.ts';
import { textsToColumn } from '../../core/columns/text.ts';
import { io } from '../../core/errors.ts';
import { queryOnce, rowsOf, visitKeys } from '../../core/savepoint/jobs.fixture.ts';
import { failureOf, scratch } from '../../core/scratch.fixture.ts';
import { runJob, valueState, z } from '../../index.ts';
import job from '../../test-data/savepoint-v1.job.ts';
import { openSavepoint } from '../../toolkit.ts';
import { localStorage } from '../storage.ts';
import { decodeManifest, encodeManifest } from './manifest.ts';

const V1 = join(ROOT, 'test-data/savepoint-v1');
const CHUNK = '000001.arrow';
const counter = { state: { s: valueState(z.int32()) }, visit: ({ state }) => state.s.update(1) };

/** A copy of the savepoint in which one file is changed, or removed where `change` gives nothing. */
function altered(file, change) {
  const at = scratch();
  cpSync(V1, at('sp'), { recursive: true });
  const bytes = change(readFileSync(at('sp', file)));
  if (bytes) writeFileSync(at('sp', file), bytes);
  else rmSync(at('sp', file));
  return at;
}

const flip = (bytes, index) => bytes.map((byte, at) => (at === index ? byte ^ (1 << (index % 8)) : byte));
const edit = (change) => (bytes) => {
  const manifest = decodeManifest(bytes, 'manifest');
  change(
    manifest.operators[1],
    manifest.operators[1].states.find(({ name }) => name === 'latest'),
  );
  return encodeManifest(manifest);
};

test.each([
  ['its checksum does not match', CHUNK, (bytes) => flip(bytes, 2000)],
  ['it has 100 bytes instead of', CHUNK, (bytes) => bytes.subarray(0, 100)],
  ['the file is missing', CHUNK, () => undefined],
  ['does not hold 9 rows', 'manifest.pb', edit((_, state) => (state.chunks[0].rows = 9))],
  ['its key groups are not', 'manifest.pb', edit((_, state) => (state.chunks[0].keyGroups.max = 115))],
  ['its columns are not those', 'manifest.pb', edit((operator) => (operator.keyType = { kind: 'int32' }))],
])('a damaged chunk is named by every reader: %s', async (problem, file, change) => {
  const at = altered(file, change);
  const readers = [() => rowsOf(at('sp'), 'latest'), () => queryOnce(at('sp'), 'SELECT count(*) FROM latest')];
  if (file === CHUNK) readers.push(() => runJob(job, { from: at('sp'), savepoint: at('next') }));
  for (const read of readers) {
    const { code, message } = await failureOf(read);
    expect(code).toBe('DAMAGED_SAVEPOINT');
    expect(message).toContain(`Chunk ${at('sp', CHUNK)} of "users.latest" is damaged`);
    expect(message).toContain(problem);
  }
  expect(readdirSync(at())).toEqual(['sp']);
});

test('a manifest with any one byte changed, or cut anywhere, is refused by name', async () => {
  const bytes = readFileSync(join(V1, 'manifest.pb'));
  for (let index = 0; index < bytes.length; index++) {
    for (const damaged of [flip(bytes, index), bytes.subarray(0, index)]) {
      expect(() => decodeManifest(damaged, 'sp/manifest.pb')).toThrow(/^sp\/manifest.pb (is damaged|has format)/);
    }
  }
});

test.each([
  ['NOT_FOUND', 'it has no manifest.pb', () => undefined],
  ['UNSUPPORTED_VERSION', 'format version 2, and this drey reads up to version 1', (bytes) => bytes.fill(2, 1, 2)],
  ['DAMAGED_SAVEPOINT', 'outside its folder', edit((_, state) => (state.chunks[0].file = `../sp/${CHUNK}`))],
])('opening fails with %s: %s', async (code, problem, change) => {
  const at = altered('manifest.pb', change);
  const error = await failureOf(() => openSavepoint(at('sp')));
  expect(error).toMatchObject({ code, message: expect.stringContaining(problem) });
  expect(error.message).toContain(at('sp'));
});

test('timers restore whatever type, version and TTL the manifest gives them', async () => {
  const retype = ({ states }) =>
    Object.assign(
      states.find(({ kind }) => kind === 'timers'),
      { valueType: { kind: 'int32' }, version: 0, ttl: { after: 1 } },
    );
  const at = altered('manifest.pb', edit(retype));
  await runJob(job, { from: at('sp'), savepoint: at('next'), onNotice() {} });
  expect(await rowsOf(at('next'), 'users._timers')).toHaveLength(5);
});

test('stored JSON that does not parse is reported as damage', async () => {
  const error = await failureOf(() => columnCodec({ kind: 'json' }).decode(textsToColumn(['{"$bigint":"x"}'])));
  expect(error).toMatchObject({ code: 'DAMAGED_SAVEPOINT' });
});

test('names in a manifest are never run as JavaScript or SQL', async () => {
  const name = '"\'`]}); throw 1; /* \\\n\u2028"; DROP VIEW _states; --';
  const at = altered(
    'manifest.pb',
    edit((operator, state) => {
      operator.uid = state.name = name;
      const valueType = { kind: 'object', fields: [{ name, type: { kind: 'enum', members: [name] } }] };
      operator.states.push({ ...state, name: 'other', valueType, chunks: [] });
    }),
  );
  const quoted = `"${name.replaceAll('"', '""')}"`;
  expect(await rowsOf(at('sp'), name)).toHaveLength(2);
  expect(await rowsOf(at('sp'), 'other')).toEqual([]);
  const sql = `SELECT uid FROM _states, ${quoted}.${quoted} WHERE name = 'other' UNION SELECT value.${quoted} FROM other`;
  expect(await queryOnce(at('sp'), sql)).toEqual([{ uid: name }]);
});

test.each(['000000.arrow', '000001.arrow', 'manifest.pb'])('a disk that fills at %s leaves nothing', async (name) => {
  const at = scratch();
  const noSpace = () => {
    throw Object.assign(new Error('ENOSPC'), { errno: -constants.errno.ENOSPC });
  };
  const create = (path) => {
    const file = localStorage.create(path);
    return path.endsWith(name) ? { ...file, write: () => io('write', path, noSpace) } : file;
  };
  const error = await failureOf(() =>
    visitKeys(counter, { savepoint: at('sp'), storage: { ...localStorage, create } }),
  );
  expect(error).toMatchObject({ code: 'IO_FAILED', message: expect.stringContaining(`${name}: no space left`) });
  expect(readdirSync(at())).toEqual([]);
});

test('an empty folder may receive a savepoint, and no other', async () => {
  const at = scratch();
  mkdirSync(at('sp'));
  await visitKeys(counter, { savepoint: at('sp') });
  expect(await failureOf(() => visitKeys(counter, { savepoint: at('sp') }))).toMatchObject({ code: 'OUTPUT_CONFLICT' });
  expect(await rowsOf(at('sp'), 's')).toHaveLength(1);
});
