// drey's tools on savepoints that Flink wrote, beside Flink's State Processor API.
import { existsSync, mkdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { gigabytes, keys, medians, report } from './report.mjs';
import { agree, command, flink, flinkLib, here, lines, scratch } from './sides.mjs';
import { measure } from './tool-parts.mjs';

const QUERIES = {
  count: 'SELECT count(*) FROM stats.stats',
  group: 'SELECT value.count, count(*), sum(value.total) FROM stats.stats GROUP BY 1 ORDER BY 1',
};

/** Room for the heap backend, which holds every key. */
const heapFlags = () => [`-Xmx${Math.max(4, Math.ceil(keys / 4e6))}g`, '-XX:+UseParallelGC'];

/** Compiles StateQuery.java, and gives a function that runs it. */
function stateProcessor() {
  const [api, work] = [here('../node_modules/.cache/flink-state-processor-api'), scratch()];
  if (!existsSync(api)) {
    const artifact = '-Dartifact=org.apache.flink:flink-state-processor-api:2.2.0';
    lines('mvn', ['-q', '-B', 'dependency:copy', artifact, `-DoutputDirectory=${api}`]);
  }
  mkdirSync(work);
  const classpath = ['-cp', [join(flinkLib(), '*'), join(api, '*'), work].join(delimiter)];
  lines('javac', ['-proc:none', '-nowarn', ...classpath, '-d', work, here('FlinkBench.java'), here('StateQuery.java')]);
  const opens = ['java.util', 'java.lang'].map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`);
  const flags = ['-Xms4g', ...heapFlags(), ...opens, `-Djava.io.tmpdir=${work}`, '-Djava.net.preferIPv4Stack=true'];
  return (...args) => {
    const start = performance.now();
    const printed = lines('java', [...flags, ...classpath, 'StateQuery', ...args]);
    const [jobSeconds, peakRssMB] = printed.splice(-2).map(Number);
    return { seconds: (performance.now() - start) / 1000, jobSeconds, peakRssMB, checksum: printed.join(' ') };
  };
}

function sql(saved, query) {
  const { printed, ...figures } = command('sql', saved, query, '--format', 'csv');
  return { ...figures, checksum: printed.slice(1).join(' ') };
}

/** Flink reads through its heap backend. Through RocksDB its count is slower, and its GROUP BY takes many minutes. */
function compareQueries(saved) {
  const theirs = stateProcessor();
  for (const [name, query] of Object.entries(QUERIES)) {
    const figures = medians(() => {
      const [drey, flink] = [sql(saved, query), theirs(saved, name)];
      agree(drey, flink);
      return { ...drey, flinkSeconds: flink.seconds, jobSeconds: flink.jobSeconds, flinkMB: flink.peakRssMB };
    });
    report(name === 'count' ? 'count' : 'GROUP BY', 's', figures.seconds, figures.flinkSeconds);
    report("  beside Flink's job without its start", 's', figures.seconds, figures.jobSeconds);
    report('  peak memory', 'MB', figures.peakRssMB, figures.flinkMB);
  }
}

function save(name, events, backend, env) {
  const saved = scratch();
  const { savepointBytes } = flink(['savepoint', events, 2, backend], { SAVEPOINT: saved, ...env });
  report(`${name}, ${sql(saved, QUERIES.count).checksum} keys`, 'MB', savepointBytes / 1e6);
  return saved;
}

function canonical() {
  const saved = save('canonical', 4 * keys, 'hashmap', { BIG_KEY_COUNT: keys, JAVA_OPTS: heapFlags().join(' ') });
  compareQueries(saved);
}

/** Only Flink can write RocksDB's files. Nearly every event has a key of its own, and each key a kilobyte. */
function native() {
  const env = { FORMAT: 'NATIVE', BIG_KEY_COUNT: 2 ** 31 - 1, NOTE_BYTES: 1000 };
  const saved = save('native RocksDB', Math.round(gigabytes * 1e6), 'rocksdb', env);
  const key = 'u0'; // of the first event, so it is there at any size
  const update = `UPDATE stats.stats SET value.count = 0 WHERE key = '${key}'`;
  const operations = {
    count: () => sql(saved, QUERIES.count),
    'GROUP BY': () => sql(saved, QUERIES.group),
    'read every byte': () => sql(saved, 'SELECT sum(octet_length(value)) FROM stats.notes'),
    inspect: () => command('inspect', saved),
    'find one key': () => command('find', saved, key),
    'edit one key'({ out }) {
      const figures = command('edit', saved, out, '--sql', update);
      agree(sql(out, 'SELECT key FROM stats.stats WHERE value.count = 0'), { checksum: key });
      return figures;
    },
  };
  for (const [name, operation] of Object.entries(operations)) {
    const { seconds, peakRssMB } = measure(operation);
    report(name, 's', seconds);
    report('  peak memory', 'MB', peakRssMB);
  }
}

export const FLINK_PARTS = { 'flink-savepoints': canonical, 'flink-native': native };
