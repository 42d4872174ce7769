import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { visitKeys } from '../core/savepoint/jobs.fixture.ts';
import { scratch } from '../core/scratch.fixture.ts';
import { valueState, z } from '../index.ts';
import { DREY, drey, ROOT } from './drey.fixture.ts';

const V1 = join(ROOT, 'test-data/savepoint-v1');
const ENDLESS = 'FROM range(10000000000000)';
const printed = (query, format) => drey(['sql', V1, query, '--format', format]).stdout;

const JSON_ROW =
  '{"uint64":18446744073709551615,"decimal":"-1234567890123456789012345678.90","nullable":null,' +
  '"date":"2020-02-29T12:00:00.001Z","bytes":"AP8=","pair":{"n":-9223372036854775808,"m":{"1":"one"}}}';

test.each([
  ['ndjson', `${JSON_ROW}\n`.repeat(2), ''],
  ['json', `[\n  ${JSON_ROW},\n  ${JSON_ROW}\n]\n`, '[]\n'],
  [
    'csv',
    'uint64,decimal,nullable,date,bytes,pair\n'.concat(
      '18446744073709551615,-1234567890123456789012345678.90,,2020-02-29T12:00:00.001Z,AP8=,'
        .concat('"{""n"":-9223372036854775808,""m"":{""1"":""one""}}"\n')
        .repeat(2),
    ),
    'n\n',
  ],
])('%s is exact, and well formed without rows', (format, full, empty) => {
  const columns = 'uint64, decimal, nullable, date, bytes, { n: int64, m: map } AS pair';
  expect(printed(`SELECT ${columns} FROM (SELECT value.* FROM latest)`, format)).toBe(full);
  expect(printed('SELECT 1 AS n LIMIT 0', format)).toBe(empty);
});

test('json stays one array across batches', () => {
  expect(JSON.parse(printed('FROM range(5000)', 'json'))).toEqual(
    Array.from({ length: 5000 }, (_, range) => ({ range })),
  );
});

test('a table aligns wide characters and numbers, and spells out escapes', () => {
  const query = "FROM (VALUES ('東京', 1), (chr(27) || '[2J', 100), (NULL, NULL)) t(name, n)";
  expect(printed(query, 'table').split('\n')).toEqual([
    'name          n',
    '─────────  ────',
    '東京          1',
    '\\u001b[2J   100',
    'NULL       NULL',
    '',
  ]);
});

test('CSV tells empty from NULL, and keeps formulas as text', () => {
  const query = `SELECT unnest(['=1+1', '@a', '-1+1', '-1.5', '', NULL, 'a,"b"', 'a' || chr(10)]) AS "+x"`;
  expect(printed(query, 'csv')).toBe(`'+x\n'=1+1\n'@a\n'-1+1\n-1.5\n""\n\n"a,""b"""\n"a\n"\n`);
});

test('the query may come from standard input, and a failure is a message with exit code 1', () => {
  expect(drey(['sql', V1, '--format', 'csv'], { input: 'SELECT 1 AS n' })).toEqual({
    status: 0,
    stdout: 'n\n1\n',
    stderr: '',
  });
  const failure = (pattern) => ({ status: 1, stdout: '', stderr: expect.stringMatching(pattern) });
  expect(drey(['sql', V1, ''])).toEqual(
    failure(/^error: The query is empty.\nhint: The tables are .*users.latest.*\n$/),
  );
  expect(drey(['sql', V1, 'SELECT 1', '--memory-limit', 'lots'])).toEqual(failure(/'lots', which is not a size/));
});

test('a reader that leaves early ends the query quietly', () => {
  const script = 'set -o pipefail; "$@" | head -2';
  const command = ['-c', script, 'bash', process.execPath, DREY, 'sql', V1, ENDLESS, '--format', 'csv'];
  expect(spawnSync('bash', command, { encoding: 'utf8' })).toMatchObject({
    status: 0,
    stdout: 'range\n0\n',
    stderr: '',
  });
});

test('Ctrl-C cancels a query', async () => {
  const child = spawn(process.execPath, [DREY, 'sql', V1, ENDLESS]);
  child.stdout.once('data', () => child.kill('SIGINT')).resume();
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, 'close')]);
  expect({ status, stderr }).toEqual({ status: 1, stderr: 'error: The query was cancelled.\n' });
});

test('inspect lists states as text or JSON, and spells out escapes', async () => {
  const savepoint = scratch()('sp');
  await visitKeys({ state: { s: valueState(z.enum(['\x1b[2J\x9b']), { ttl: '7d' }) } }, { savepoint });
  expect(drey(['inspect', savepoint]).stdout).toContain('  s  value, 0 rows, 0 B, TTL 7d\n    "\\u001b[2J\\u009b"\n');
  const { operators } = JSON.parse(drey(['inspect', savepoint, '--json']).stdout);
  expect(operators[1].states[0]).toMatchObject({ name: 's', rows: 0, ttl: { after: 604_800_000 } });
});
