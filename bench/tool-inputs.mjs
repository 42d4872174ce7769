// The same rows as a savepoint of drey and as one of Flink, and what each format's tools need beside a savepoint.
import { writeFileSync } from 'node:fs';
import { openSavepoint } from '../dist/toolkit.js';
import { command, drey, here, scratch } from './sides.mjs';

export const [UID, TABLE, JOB] = ['sessions', 'sessions.viewing', here('tool-job.ts')];

/** Adds the rows that tool-job.ts gives to the keys from `first` up to `end`. */
export const insertion = (first, end) => `
  INSERT INTO ${TABLE} BY NAME
  SELECT 'u' || i AS key,
    {discount: 0.5::DOUBLE, priceCents: i, quantity: (i % 1000)::INT, title: 't' || i % 100} AS value,
    epoch_ms(i * 7919 % 1000000) AS last_access
  FROM range(${first}, ${end}) ids(i)`;

/** Runs a command that writes a savepoint, and gives its path. */
export function written(name, input, ...flags) {
  const out = scratch();
  command(name, input, out, ...flags);
  return out;
}

function dreyFormat() {
  return {
    name: 'drey',
    check: ['--job', JOB],
    migrate: ['--job', JOB, '--param', 'version=2'],
    withKeys(keys) {
      const savepoint = scratch();
      drey({ keys }, { savepoint, checkpointInterval: '1d' }, 'tool-job.ts');
      return savepoint;
    },
  };
}

/** One state with a TTL is cut out of a savepoint that Flink wrote, and given the text keys of another. */
async function flinkFormat() {
  const [shop, visits] = ['shop-2.2', 'visits-2.2'].map((name) => here(`../test-data/flink/${name}`));
  const others = (await openSavepoint(shop))
    .inspect()
    .operators.flatMap(({ uid, states }) => (uid === UID ? states.map(({ name }) => `${uid}.${name}`) : uid))
    .flatMap((name) => (name === TABLE ? [] : ['--drop', name]));
  const alone = written('edit', shop, '--sql', `DELETE FROM ${TABLE}`, ...others);
  const keyedByText = written('edit', visits, '--rename-uid', `visit-counter=${UID}`);
  const empty = written('migrate', alone, '--against', keyedByText);

  const migrators = `${scratch()}.mjs`;
  writeFileSync(migrators, `export default { '${TABLE}': (item) => ({ ...item, quantity: 2 * item.quantity }) };`);
  return {
    name: 'Flink',
    check: ['--against', empty],
    migrate: ['--against', empty, '--migrators', migrators],
    withKeys: (keys) => written('edit', empty, '--sql', insertion(0, keys)),
  };
}

export const formats = async () => [dreyFormat(), await flinkFormat()];
