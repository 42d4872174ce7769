// Each side's best parallelism against the other's, on the workloads and on the shapes.
import { writeFileSync } from 'node:fs';
import { chartOf } from './chart.mjs';
import { events, figure, median, medians, report, runs } from './report.mjs';
import { agree, dreyOn, flink, here, lines, rateOf, resultOf } from './sides.mjs';

const PARALLELISMS = [1, 2];
/** A parallelism of Flink's that reaches less than this share of the other in the first round is not run again. */
const CLEARLY_WORSE = 0.8;

/** The share of `--events` that each gets, so that a run of Flink takes about as long on all. */
const WORKLOADS = { stateless: 1, keyed: 1, timers: 0.5, window: 1, rules: 0.5, big: 1 };
const SHAPES = { uuid: 0.5, key24: 0.5, integer: 1, composite: 0.5, skewed: 1, wide: 0.25, nested: 0.5, chain: 0.1 };

/** Of drey's best to Flink's, for each part that has run. */
const ratios = new Map();

/** `ours` and `theirs` run a side at a parallelism, and `bare` the loop with no engine, where there is one. */
function compare(name, count, { ours, theirs, bare }) {
  const [ourRates, theirRates, bareRates] = [PARALLELISMS.map(() => []), PARALLELISMS.map(() => []), []];
  const isDropped = (rates) => rates[0] < CLEARLY_WORSE * Math.max(...theirRates.map(([first]) => first));
  const results = [];
  const record = (rates, result, rate = rateOf(result)) => {
    results.push(result);
    agree(...results);
    rates.push(rate);
  };
  for (let round = 0; round < runs; round++) {
    for (const [index, parallelism] of PARALLELISMS.entries()) {
      record(ourRates[index], ours(parallelism));
      if (round > 0 && isDropped(theirRates[index])) continue;
      const result = theirs(parallelism);
      record(theirRates[index], result, result.eventsPerSecond / 1e6);
    }
    if (bare) record(bareRates, bare());
  }

  const [ourBest, theirBest] = [ourRates, theirRates].map((side) => Math.max(...side.map(median)));
  ratios.set(name, ourBest / theirBest);
  report(`${name}, ${figure(count / 1e6)} million: best against best`, 'M/s', ourBest, theirBest);
  for (const [index, parallelism] of PARALLELISMS.entries()) {
    const note = theirRates[index].length < runs ? ' (Flink in the first round only)' : '';
    report(`  parallelism ${parallelism}${note}`, 'M/s', median(ourRates[index]), median(theirRates[index]));
  }
  if (bare) report('  parallelism 1, beside a bare loop', 'M/s', median(ourRates[0]), median(bareRates), ' bare');
}

function workload(name, count) {
  const params = name === 'big' ? { workload: 'keyed', keys: 5_000_000 } : { workload: name };
  const bare = () => resultOf(lines(process.execPath, [here('bare-loop.mjs'), String(count)]));
  compare(name, count, {
    ours: (parallelism) => dreyOn(parallelism, { ...params, events: count }),
    theirs: (parallelism) => flink([name, count, parallelism]),
    bare: name === 'stateless' ? bare : undefined,
  });
}

function shape(name, count) {
  compare(name, count, {
    ours: (parallelism) => dreyOn(parallelism, { shape: name, events: count }, {}, 'shapes.ts'),
    theirs: (parallelism) => flink([`shape:${name}`, count, parallelism]),
  });
}

/** Flink keeps its collector, and the JVM sizes the heap. */
function memory() {
  for (const parallelism of PARALLELISMS) {
    const found = medians(() => {
      const ours = dreyOn(parallelism, { workload: 'keyed', events });
      const theirs = flink(['keyed', events, parallelism], { JAVA_OPTS: '-XX:+UseParallelGC' });
      agree(ours, theirs);
      return { ours: ours.peakRssMB, theirs: theirs.peakRssMB };
    });
    report(`keyed, peak resident size, parallelism ${parallelism}`, 'MB', found.ours, found.theirs);
  }
}

const partsOf = (shares, run) =>
  Object.fromEntries(Object.entries(shares).map(([name, share]) => [name, () => run(name, Math.ceil(share * events))]));

export const GROUPS = { throughput: Object.keys(WORKLOADS), shapes: Object.keys(SHAPES) };

export function writeChart() {
  const groups = Object.values(GROUPS).map((names) => [...ratios].filter(([name]) => names.includes(name)));
  writeFileSync(here('../docs/performance.svg'), chartOf(groups));
}

export const THROUGHPUT_PARTS = { ...partsOf(WORKLOADS, workload), ...partsOf(SHAPES, shape), memory };
