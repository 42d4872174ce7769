import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../../cli/drey.fixture.ts';
import { scratch } from '../../core/scratch.fixture.ts';

const DATA = `${ROOT}/node_modules/vega-datasets/data`;

// The same answers straight from the raw file, with no job, state or savepoint.
const FLIGHTS = `'${DATA}/flights-3m.parquet'`;
const MELTDOWNS = `
  SELECT date::DATE::TEXT AS day, origin, count(*) AS n, sum(delay) AS minutes FROM ${FLIGHTS}
  GROUP BY ALL HAVING n >= 100 AND avg(delay) >= 60`;
const TO_MAY = `(FROM ${FLIGHTS} WHERE date < '2001-06-01')`;
const percent = (condition) => `round(100 * avg((${condition})::INT), 1)`;
const ANSWERS = [
  `SELECT day, array_to_string(list_sort(list(origin)), ' '), sum(n), floor(sum(minutes) / sum(n)) FROM (${MELTDOWNS})
   WHERE day < '2001-05-31' GROUP BY day ORDER BY count(*) DESC, sum(n) DESC LIMIT 5`,
  `SELECT name, count(*) AS n, ${percent('delay >= 15')} FROM ${TO_MAY} JOIN '${DATA}/airports.csv' ON iata = origin
   GROUP BY ALL HAVING n >= 50000 ORDER BY 3, 1 LIMIT 5`,
  `SELECT origin, destination, count(*) AS n, ${percent('delay < 15')} FROM ${FLIGHTS}
   GROUP BY ALL HAVING n >= 1000 ORDER BY 4, 1 LIMIT 5`,
];
const ROUTES = `
  SELECT format('{:,} → {:,}', count(*), count_if(latest > (SELECT max(date) FROM ${TO_MAY}) - INTERVAL 30 DAYS)::INT)
  FROM (SELECT max(date) AS latest FROM ${TO_MAY} GROUP BY origin, destination)`;

async function rowsOf(query) {
  const database = await DuckDBInstance.create();
  onTestFinished(() => database.closeSync());
  const result = await (await database.connect()).runAndReadAll(query);
  return result.getRows().map((row) => row.map(String));
}

test('the demo gives the answers that the raw file does, and what it suggests next works', async () => {
  const at = scratch({ 'demo-output/may/manifest': 'left by an earlier run' });
  const demo = spawnSync(process.execPath, [`${import.meta.dirname}/demo.mjs`], { cwd: at(), encoding: 'utf8' });
  expect(demo.status, demo.stderr).toBe(0);

  const tables = Array.from(demo.stdout.matchAll(/"\n.*\n─.*\n((?:.+\n)+)/g), ([, body]) => body.trimEnd().split('\n'));
  const printed = tables.map((lines) => lines.map((line) => line.trim().split(/ {2,}/)));
  expect(printed).toEqual(await Promise.all(ANSWERS.map(rowsOf)));
  expect(demo.stdout).toContain((await rowsOf(ROUTES))[0][0]);

  const parts = readdirSync(at('demo-output/alerts'));
  const lines = parts.flatMap((part) => readFileSync(at('demo-output/alerts', part), 'utf8').trimEnd().split('\n'));
  const alerts = lines.map((line) => JSON.parse(line));
  const days = alerts.map(({ day, airport, flights, minutes }) => [
    day.slice(0, 10),
    airport,
    `${flights}`,
    `${minutes}`,
  ]);
  expect(days.sort()).toEqual((await rowsOf(MELTDOWNS)).sort());

  const suggestions = demo.stdout.split('Try next')[1].match(/^ {2}.*/gm);
  const next = spawnSync('bash', ['-eO', 'expand_aliases', '-c', suggestions.join('\n')], { cwd: at() });
  expect(next.status, String(next.stderr)).toBe(0);
  expect(String(next.stdout)).toMatch(/2001-02-05.*event/s);
});
