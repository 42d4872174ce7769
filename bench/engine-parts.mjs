import { events, keys, medians, report } from './report.mjs';
import { agree, command, drey, dreyOn, flink, here, lines, rateOf, scratch } from './sides.mjs';

const onTwo = (params, options) => dreyOn(2, params, options);

function checkpoints() {
  for (const workload of ['keyed', 'timers', 'window', 'rules']) {
    const { often, never } = medians(() => {
      const [often, never] = ['1s', '1d'].map((checkpointInterval) =>
        onTwo({ workload, events }, { checkpointInterval }),
      );
      agree(often, never);
      return { often: rateOf(often), never: rateOf(never) };
    });
    report(`${workload}, a checkpoint every second`, 'M/s', often, never, 'none');
  }
}

function level() {
  const cases = [
    ['keyed', { events: events / 4 }],
    ['big', { events: events / 2, keys: 5_000_000 }],
  ];
  for (const [name, params] of cases) {
    const found = medians(() => {
      const theirs = flink([name, params.events, 2, 'rocksdb']);
      const [ours, small] = [undefined, '64MB'].map((cacheSize) =>
        onTwo({ workload: 'keyed', ...params }, { backend: 'level', cacheSize }),
      );
      agree(theirs, ours, small);
      return { ours: rateOf(ours), small: rateOf(small), theirs: theirs.eventsPerSecond / 1e6 };
    });
    report(`${name} on level`, 'M/s', found.ours, found.theirs);
    report('  with a cache of 64 MB', 'M/s', found.small, found.theirs);
  }
}

function manyKeys() {
  const run = drey({ keys: 10 * keys, reads: keys / 5 }, { backend: 'level' }, 'many-keys.ts');
  report(`${(10 * keys) / 1e6} million keys on level`, 'M/s', rateOf(run));
  report('  peak resident size', 'MB', run.peakRssMB);
  if (run.peakPrivateMB) report("  without the files in the system's cache", 'MB', run.peakPrivateMB);
}

function savepoint() {
  const big = { workload: 'keyed', keys: 5_000_000 };
  const found = medians(() => {
    const [env, path] = [{ SAVEPOINT: scratch(), COMPRESS: '1', FROM: '0' }, scratch()];
    const [theirs, ours] = [
      flink(['savepoint', events, 2], env),
      drey({ ...big, events }, { savepoint: path, checkpointInterval: '1d' }),
    ];
    const theirRestore = flink(['restore', 1e6, 2], { ...env, FROM: String(events) });
    const ourRestore = drey({ ...big, events: events + 1e6 }, { from: path });
    agree(theirs, ours);
    agree(theirRestore, ourRestore);
    const query = command('sql', path, 'SELECT value.count, count(*), avg(value.total) FROM stats GROUP BY 1');
    return {
      write: ours.seconds.saving,
      theirWrite: theirs.savepointSeconds,
      size: ours.savepoint.storedBytes / 1e6,
      theirSize: theirs.savepointBytes / 1e6,
      restore: ourRestore.seconds.opening,
      theirRestore: theirRestore.restoreSeconds,
      ...query,
    };
  });
  report('savepoint of 5 million keys: writing', 's', found.write, found.theirWrite);
  report('  its size', 'MB', found.size, found.theirSize);
  report('  restoring', 's', found.restore, found.theirRestore);
  report('  GROUP BY', 's', found.seconds);
  report('  GROUP BY, peak memory', 'MB', found.peakRssMB);
}

function startup() {
  const tiny = ['run', here('workloads.ts'), '--param', 'workload=keyed', '--param', 'events=1000'];
  const found = medians(() => ({
    help: command('--help').seconds,
    job: command(...tiny).seconds,
    theirs: flink(['startup', 1000, 1]).processSeconds,
  }));
  report('drey --help', 's', found.help);
  report('a job of 1,000 events', 's', found.job, found.theirs);
}

/** Such a script prints the arguments for each line of the report as JSON. */
export function script(name, ...args) {
  for (const line of lines(process.execPath, ['--max-old-space-size=8192', here(name), ...args]))
    report(...JSON.parse(line));
}

export const ENGINE_PARTS = {
  checkpoints,
  incremental: () => script('incremental.mjs', String(keys)),
  level,
  'many-keys': manyKeys,
  savepoint,
  startup,
  scaling: () => script('scaling.mjs'),
};
