// Runs job.ts over five months of real flights and questions its state in SQL. Then it sizes, compacts and migrates that
// state, and next.ts goes on from the result with the sixth month.
// The flights are from the U.S. Bureau of Transportation Statistics and the airports from the Federal Aviation
// Administration, both as published in the npm package vega-datasets.
import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, rmSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { styleText } from 'node:util';
import { DuckDBInstance, quotedString } from '@duckdb/node-api';

const nearby = (path) => relative('.', resolve(import.meta.dirname, path));
const DATA = nearby('../../node_modules/vega-datasets/data');
const DREY = nearby('../../dist/cli/main.js');
const [JOB, NEXT] = [nearby('job.ts'), nearby('next.ts')];
const OUT = 'demo-output';
const [MAY, COMPACTED, MIGRATED, JUNE] = ['may', 'compacted', 'migrated', 'june'].map((name) => `${OUT}/${name}`);

const paint = (style, text) => (process.stdout.hasColors?.() ? styleText(style, text) : text);
const heading = (text) => console.log(`\n${paint('bold', text)}`);
const asTyped = (args) => args.map((arg) => (/\s/.test(arg) ? `"${arg}"` : arg)).join(' ');

function drey(...args) {
  console.log(paint('cyan', `$ drey ${asTyped(args)}`));
  const { status } = spawnSync(process.execPath, [DREY, ...args], { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

function step(title, ...args) {
  heading(title);
  drey(...args);
}

const reading = (file) => ['--param', `input=${OUT}/${file}`, '--param', `output=${OUT}/alerts`];

heading(`Unpacking 3 million US flights, January to June 2001, into ${OUT}/`);
console.log('Data: U.S. Bureau of Transportation Statistics and Federal Aviation Administration, via vega-datasets.');
rmSync(OUT, { recursive: true, force: true });
mkdirSync(OUT);
copyFileSync(`${DATA}/airports.csv`, `${OUT}/airports.csv`);
const database = await DuckDBInstance.create();
const connection = await database.connect();
const flights = `FROM ${quotedString(`${DATA}/flights-3m.parquet`)}`;
await connection.run(`COPY (${flights} WHERE date < '2001-06-01') TO '${OUT}/january-may.csv'`);
await connection.run(`COPY (${flights} WHERE date >= '2001-06-01') TO '${OUT}/june.csv'`);
connection.closeSync();
database.closeSync();

step(
  'Running the job on January to May, and saving its state',
  'run',
  JOB,
  ...reading('january-may.csv'),
  '--savepoint',
  MAY,
);
step('What the savepoint holds', 'inspect', MAY);

step(
  'On which days did several airports melt down at once?',
  'sql',
  MAY,
  `
    SELECT strftime(value.day, '%Y-%m-%d') AS day, string_agg(key, ' ' ORDER BY key) AS airports,
           sum(value.flights) AS flights, sum(value.minutes) // sum(value.flights) AS mean_minutes_late
    FROM delays.meltdowns GROUP BY day ORDER BY count(*) DESC, flights DESC LIMIT 5`,
);

step(
  'Which big airport is the best to leave from? (State joins with ordinary files.)',
  'sql',
  MAY,
  '--allow-files',
  `
    SELECT name, sum(value.flights) AS flights, round(100 * sum(value.late) / flights, 1) AS percent_late
    FROM airports.routes JOIN '${OUT}/airports.csv' ON iata = key
    GROUP BY name HAVING flights >= 50000 ORDER BY percent_late, name LIMIT 5`,
);

step('What takes the room, and what would a shorter TTL free?', 'size', MAY, '--ttl', '30d');
step('Dropping the routes that had no flight in 30 days', 'compact', MAY, COMPACTED, '--ttl', 'airports.routes=30d');
step("Migrating the rest to the next version's schema", 'migrate', COMPACTED, MIGRATED, '--job', NEXT);
step(
  'The next version goes on with June',
  'run',
  NEXT,
  ...reading('june.csv'),
  '--from',
  MIGRATED,
  '--savepoint',
  JUNE,
);

step(
  'Over all six months, which busy routes were on time least often?',
  'sql',
  JUNE,
  `
    SELECT key AS origin, map_key AS destination, value.flights,
           round(100 * value.onTime / value.flights, 1) AS percent_on_time
    FROM airports.routes WHERE value.flights >= 1000 ORDER BY percent_on_time, origin LIMIT 5`,
);

heading('Try next');
console.log(`Give the command its name, then ask what you like:
  alias drey="node ${resolve(DREY)}"
  drey sql ${JUNE} "SELECT value.* FROM delays.meltdowns WHERE key = 'JFK'"
  drey edit ${JUNE} --erase-key JFK --dry-run
The data ends just as 1 July begins, so that day's timers are still waiting in the savepoint:
  drey sql ${JUNE} "SELECT * FROM delays._timers"
The job's own output is in ${OUT}/alerts. Change ${JOB} or ${NEXT}, and run the demo again.`);
