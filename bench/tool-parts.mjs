// Every command and library call that reads or writes a savepoint, on three sizes of each format.
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { script } from './engine-parts.mjs';
import { keys, medians, wanted } from './report.mjs';
import { agree, command, here, lines, scratch } from './sides.mjs';
import { formats, insertion, JOB, TABLE, UID, written } from './tool-inputs.mjs';

const SIZES = [1000, Math.round(keys / 10), keys];
const KEY = 'u12';
const ONE_IN_A_HUNDRED = `UPDATE ${TABLE} SET value.quantity = -1 WHERE value.priceCents % 100 = 0`;
const CHECKSUM = `SELECT count(*), sum(hash(key, value.priceCents::BIGINT, value.title, last_access)) FROM ${TABLE}`;

/** The medians of an operation, each time with a new folder to write to. */
export function measure(operation, input) {
  const out = scratch();
  return medians(() => {
    const { seconds, peakRssMB } = operation({ ...input, out });
    rmSync(out, { recursive: true, force: true });
    return { seconds, peakRssMB };
  });
}

const reading =
  (name, ...flags) =>
  ({ saved }) =>
    command(name, saved, ...flags);
const writing =
  (name, ...flags) =>
  ({ saved, out }) =>
    command(name, saved, out, ...flags);
const editing = (sql) => writing('edit', '--sql', sql);
const only = (format, operation) => Object.assign(operation, { format });

const calling =
  (call) =>
  ({ saved }) => {
    const start = performance.now();
    const [peak] = lines(process.execPath, [here('library-call.mjs'), call, saved, TABLE, KEY]);
    return { seconds: (performance.now() - start) / 1000, peakRssMB: Number(peak) };
  };

const browsing = (figure) => (input) => {
  const figures = JSON.parse(lines(process.execPath, [here('browser.mjs'), input.saved]).at(-1));
  return { seconds: figures[figure], peakRssMB: figures.peakRssMB };
};

const bootstrapping = (kind) =>
  only('drey', ({ out, files }) => command('bootstrap', out, '--job', JOB, '--state', `${TABLE}=${files[kind]}`));

const OPERATIONS = {
  inspect: reading('inspect'),
  verify: reading('verify'),
  size: reading('size'),
  check: ({ saved, format }) => command('check', saved, ...format.check),
  'diff, 1% changed': ({ saved, changed }) => command('diff', saved, changed),
  find: reading('find', KEY),
  'sql: one key': reading('sql', `FROM ${TABLE} WHERE key = '${KEY}'`),
  'sql: count': reading('sql', `SELECT count(*) FROM ${TABLE}`),
  'sql: GROUP BY': reading('sql', `SELECT value.title, sum(value.quantity) FROM ${TABLE} GROUP BY 1`),
  'sql: top ten': reading('sql', `FROM ${TABLE} ORDER BY value.priceCents DESC LIMIT 10`),
  ...Object.fromEntries(
    ['parquet', 'arrow', 'csv', 'ndjson'].map((kind) => [`export: ${kind}`, writing('export', '--format', kind)]),
  ),
  'compact, half expired': writing('compact', '--ttl', `${TABLE}=500s`, '--at', new Date(1_000_000).toJSON()),
  migrate: ({ saved, out, format }) => command('migrate', saved, out, ...format.migrate),
  'edit: UPDATE one key': editing(`UPDATE ${TABLE} SET value.quantity = -1 WHERE key = '${KEY}'`),
  'edit: UPDATE 1%': editing(ONE_IN_A_HUNDRED),
  'edit: UPDATE all': editing(`UPDATE ${TABLE} SET value.quantity = -1`),
  'edit: DELETE one key': editing(`DELETE FROM ${TABLE} WHERE key = '${KEY}'`),
  'edit: DELETE half': editing(`DELETE FROM ${TABLE} WHERE value.priceCents % 2 = 0`),
  'edit: INSERT one key': (input) => editing(insertion(input.size, input.size + 1))(input),
  'edit: INSERT as many again': (input) => editing(insertion(input.size, 2 * input.size))(input),
  'edit --erase-key': writing('edit', '--erase-key', KEY),
  'edit --drop': writing('edit', '--drop', TABLE),
  'edit --rename-uid': writing('edit', '--rename-uid', `${UID}=other`),
  'edit --rename-state': writing('edit', '--rename-state', `${TABLE}=other`),
  'edit --shift-stamps': writing('edit', '--shift-stamps', '2h'),
  'edit --watermark': only('drey', writing('edit', '--watermark', new Date(0).toJSON())),
  'edit --max-parallelism': writing('edit', '--max-parallelism', '1024'),
  'bootstrap: parquet': bootstrapping('parquet'),
  'bootstrap: csv': bootstrapping('csv'),
  convert: only('Flink', writing('convert', '--job', JOB)),
  'browse: to the first rows': browsing('firstRowsSeconds'),
  'browse: the slowest key press': browsing('slowestPressSeconds'),
  'rows()': calling('rows'),
  'batches()': calling('batches'),
  'count()': calling('count'),
  'query(): one key': calling('query'),
  'stream(): all rows': calling('stream'),
};

function inputOf(format, size) {
  const saved = format.withKeys(size);
  const exported = (kind) => {
    const folder = written('export', saved, '--format', kind);
    return join(
      folder,
      readdirSync(folder, { recursive: true }).find((name) => name.includes('viewing')),
    );
  };
  return {
    format,
    size,
    saved,
    changed: written('edit', saved, '--sql', ONE_IN_A_HUNDRED),
    files: format.name === 'drey' ? { parquet: exported('parquet'), csv: exported('csv') } : {},
    checksum: command('sql', saved, CHECKSUM, '--format', 'csv').printed.at(-1),
  };
}

function printRow(name, format, cells) {
  console.log(name.padEnd(31) + format.padEnd(6) + cells.map((cell) => cell.padStart(11)).join(''));
}

/** The growth is from the usual size to ten times that, so a figure above 10 grows faster than its input. */
async function tools() {
  const inputs = (await formats()).map((format) => SIZES.map((size) => inputOf(format, size)));
  for (const index of SIZES.keys()) agree(...inputs.map((sizes) => sizes[index]));

  const titles = [...SIZES.map((size) => size.toLocaleString('en')), 'growth'];
  printRow('keys', '', [...titles, ...titles]);
  for (const [name, operation] of Object.entries(OPERATIONS).filter(([name]) => wanted.test(name))) {
    for (const sizes of inputs) {
      const format = sizes[0].format.name;
      if (operation.format && operation.format !== format) continue;
      const figures = sizes.map((input) => measure(operation, input));
      const cells = (figure, digits, unit) => [
        ...figures.map((each) => `${each[figure].toFixed(digits)} ${unit}`),
        `${(figures[2][figure] / figures[1][figure]).toFixed(1)}×`,
      ];
      printRow(name, format, [...cells('seconds', 2, 's'), ...cells('peakRssMB', 0, 'MB')]);
    }
  }
}

export const TOOL_PARTS = { tools, estimates: () => script('estimates.mjs', String(keys)) };
