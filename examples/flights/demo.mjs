// Runs job.ts over three million real flights, saves its state, and questions that state in SQL.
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
const JOB = nearby('job.ts');
const OUT = 'demo-output';
const SAVEPOINT = `${OUT}/savepoint`;

const paint = (style, text) => (process.stdout.hasColors?.() ? styleText(style, text) : text);
const heading = (text) => console.log(`\n${paint('bold', text)}`);
const asTyped = (args) => args.map((arg) => (/\s/.test(arg) ? `"${arg}"` : arg)).join(' ');

function drey(...args) {
  console.log(paint('cyan', `$ drey ${asTyped(args)}`));
  const { status } = spawnSync(process.execPath, [DREY, ...args], { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

function ask(question, query, ...flags) {
  heading(question);
  drey('sql', SAVEPOINT, ...flags, query);
}

heading(`Unpacking 3 million US flights, January to June 2001, into ${OUT}/`);
console.log('Data: U.S. Bureau of Transportation Statistics and Federal Aviation Administration, via vega-datasets.');
rmSync(OUT, { recursive: true, force: true });
mkdirSync(OUT);
copyFileSync(`${DATA}/airports.csv`, `${OUT}/airports.csv`);
const database = await DuckDBInstance.create();
const connection = await database.connect();
await connection.run(`COPY (FROM ${quotedString(`${DATA}/flights-3m.parquet`)}) TO '${OUT}/flights.csv'`);
connection.closeSync();
database.closeSync();

heading('Running the job, and saving its state');
drey('run', JOB, '--param', `input=${OUT}/flights.csv`, '--param', `output=${OUT}/alerts`, '--savepoint', SAVEPOINT);

heading('What the savepoint holds');
drey('inspect', SAVEPOINT);

ask(
  'On which days did several airports melt down at once?',
  `
    SELECT strftime(value.day, '%Y-%m-%d') AS day, string_agg(key, ' ' ORDER BY key) AS airports,
           sum(value.flights) AS flights, sum(value.minutes) // sum(value.flights) AS mean_minutes_late
    FROM airports.meltdowns GROUP BY day ORDER BY count(*) DESC, flights DESC LIMIT 5`,
);

ask(
  'Which busy routes are late most often?',
  `
    SELECT key AS origin, map_key AS destination, value.flights,
           round(100 * value.late / value.flights, 1) AS percent_late
    FROM airports.routes WHERE value.flights >= 1000 ORDER BY percent_late DESC, origin LIMIT 5`,
);

ask(
  'Which big airport is the best to leave from? (State joins with ordinary files.)',
  `
    SELECT name, sum(value.flights) AS flights, round(100 * sum(value.late) / flights, 1) AS percent_late
    FROM airports.routes JOIN '${OUT}/airports.csv' ON iata = key
    GROUP BY name HAVING flights >= 50000 ORDER BY percent_late, name LIMIT 5`,
  '--allow-files',
);

heading('Try next');
console.log(`Give the command its name, then ask what you like:
  alias drey="node ${resolve(DREY)}"
  drey sql ${SAVEPOINT} "SELECT value.* FROM airports.meltdowns WHERE key = 'JFK'"
The data ends just as 1 July begins, so that day's timers are still waiting in the savepoint:
  drey sql ${SAVEPOINT} "SELECT * FROM airports._timers"
The job's own output is in ${OUT}/alerts. Change ${JOB}, and run the demo again.`);
