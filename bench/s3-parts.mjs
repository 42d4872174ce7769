// Queries on savepoints in S3, with 30 ms added to each request, beside the same on the local disk.
import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { keys, mediansInTurn, report } from './report.mjs';
import { agree, drey, flink, here, scratch } from './sides.mjs';

const LATENCY_MS = 30;
const QUERIES = {
  'GROUP BY': 'SELECT value.count, count(*), sum(value.total) FROM stats.stats GROUP BY 1 ORDER BY 1',
  'one key': "SELECT value.total FROM stats.stats WHERE key = 'u0'",
};

/** FLINK_SAVEPOINT names one that an earlier run of FlinkBench has left. */
const SAVERS = {
  drey(saved) {
    drey({ keys }, { savepoint: saved, checkpointInterval: '1d' }, 'many-keys.ts');
    return saved;
  },
  Flink(saved) {
    if (process.env.FLINK_SAVEPOINT) return process.env.FLINK_SAVEPOINT;
    const heap = `-Xmx${Math.max(4, Math.ceil(keys / 4e6))}g -XX:+UseParallelGC`;
    flink(['savepoint', 4 * keys, 2, 'hashmap'], { SAVEPOINT: saved, BIG_KEY_COUNT: keys, JAVA_OPTS: heap });
    return saved;
  },
};

/** The proxy is in this process, which therefore must not block. */
async function sql(saved, query, env) {
  const start = performance.now();
  const args = [here('../dist/cli/main.js'), 'sql', saved, query, '--format', 'csv'];
  const { stdout } = await promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env } });
  return { seconds: (performance.now() - start) / 1000, checksum: stdout };
}

async function s3() {
  const { startProxy, startS3 } = await import('../scripts/s3.fixture.mjs');
  const saved = Object.entries(SAVERS).map(([name, save]) => [name, save(scratch())]);
  const server = await startS3();
  const proxy = await startProxy(server, () => sleep(LATENCY_MS));
  try {
    for (const [format, folder] of saved) {
      const url = await server.upload(folder, format);
      for (const [name, query] of Object.entries(QUERIES)) {
        const found = await mediansInTurn(async () => {
          proxy.requests.length = 0;
          const [local, remote] = [await sql(folder, query, proxy.env), await sql(url, query, proxy.env)];
          agree(local, remote);
          return { local: local.seconds, remote: remote.seconds };
        });
        report(`${name}, ${format}'s savepoint in S3`, 's', found.remote, found.local, 'local');
        report('  requests', '', proxy.requests.length);
        report('  fetched', 'MB', proxy.requests.reduce((sum, { bytes }) => sum + bytes, 0) / 1e6);
      }
    }
  } finally {
    proxy.stop();
    await server.stop();
  }
}

export const S3_PARTS = { s3 };
