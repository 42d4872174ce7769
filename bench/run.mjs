// npm run bench -- [--events N] [--runs N] [PART...]      docs/performance.md says what each part measures.
import { parseArgs } from 'node:util';
import { agree, command, drey, flink, here, lines, scratch } from './sides.mjs';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { events: { type: 'string', default: '20000000' }, runs: { type: 'string', default: '3' } },
});
const [events, runs] = [Number(values.events), Number(values.runs)];

/** Repeats a round, in which the sides take turns, and gives the median of each figure. */
function medians(round) {
  const rounds = Array.from({ length: runs }, round);
  const median = (name) => rounds.map((figures) => figures[name]).sort((a, b) => a - b)[runs >> 1];
  return Object.fromEntries(Object.keys(rounds[0]).map((name) => [name, median(name)]));
}

const figure = (number) => String(Number(number.toPrecision(3)));

function report(name, unit, ours, theirs) {
  const beside = theirs === undefined ? '' : `Flink ${figure(theirs).padStart(6)}   ratio ${figure(ours / theirs)}`;
  console.log(`${name.padEnd(44)}${figure(ours).padStart(7)} ${unit.padEnd(6)}${beside}`.trimEnd());
}

function throughput(workload) {
  const { ours, theirs } = medians(() => {
    const [theirs, ours] = [flink([workload, events, 2]), drey({ workload, events })];
    agree(theirs, ours);
    return { ours: events / ours.seconds.running / 1e6, theirs: theirs.eventsPerSecond / 1e6 };
  });
  report(`${workload}, one thread`, 'M/s', ours, theirs);
}

function savepoint() {
  const big = { workload: 'keyed', keys: 5_000_000 };
  const found = medians(() => {
    const [env, path] = [{ SAVEPOINT: scratch(), COMPRESS: '1', FROM: '0' }, scratch()];
    const [theirs, ours] = [flink(['savepoint', events, 2], env), drey({ ...big, events }, { savepoint: path })];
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

function scaling() {
  for (const line of lines(process.execPath, ['--max-old-space-size=8192', here('scaling.mjs')]))
    report(...JSON.parse(line));
}

const PARTS = {
  ...Object.fromEntries(
    ['stateless', 'keyed', 'timers', 'window', 'rules'].map((name) => [name, () => throughput(name)]),
  ),
  savepoint,
  startup,
  scaling,
};

const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
if (unknown !== undefined) {
  console.error(`There is no part "${unknown}". The parts are ${Object.keys(PARTS).join(', ')}.`);
  process.exit(2);
}
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) PARTS[name]();
