import { events, figure, medians, report } from './report.mjs';
import { dreyOn, rateOf } from './sides.mjs';

/** `delays` are pairs of a delay and how many records had it, shortest first. */
function percentile(delays, share) {
  let left = share * delays.reduce((sum, [, count]) => sum + count, 0);
  return delays.find(([, count]) => (left -= count) <= 0)[0];
}

function latency() {
  for (const parallelism of [1, 2]) {
    const found = medians(() => {
      const rate = rateOf(dreyOn(parallelism, { workload: 'keyed', events })) / 2;
      const { printed } = dreyOn(parallelism, { rate: rate * 1e6 }, {}, 'latency.ts');
      const delays = printed.flatMap((line) => JSON.parse(line)).sort(([a], [b]) => a - b);
      return { rate, p50: percentile(delays, 0.5), p99: percentile(delays, 0.99), longest: delays.at(-1)[0] };
    });
    report(`keyed at ${figure(found.rate)} M/s, parallelism ${parallelism}: p50 delay`, 'ms', found.p50);
    report('  p99', 'ms', found.p99);
    report('  the longest', 'ms', found.longest);
  }
}

export const LATENCY_PARTS = { latency };
