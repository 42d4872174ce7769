import { parseArgs } from 'node:util';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    events: { type: 'string', default: '20000000' },
    keys: { type: 'string', default: '5000000' },
    gigabytes: { type: 'string', default: '3' },
    minutes: { type: 'string', default: '60' },
    only: { type: 'string', default: '' },
    chart: { type: 'boolean', default: false },
    runs: { type: 'string', default: '3' },
  },
});

export const [events, keys, gigabytes, runs] = [values.events, values.keys, values.gigabytes, values.runs].map(Number);
export const [minutes, wantsChart] = [Number(values.minutes), values.chart];
/** Picks operations of the part `tools` by name. */
export const wanted = new RegExp(values.only);
export const chosenParts = positionals;

/** Repeats a round, in which the sides take turns, and gives the median of each figure. */
export const medians = (round) => mediansOf(Array.from({ length: runs }, round));

/** The same, for a round that gives a promise. */
export async function mediansInTurn(round) {
  const rounds = [];
  while (rounds.length < runs) rounds.push(await round());
  return mediansOf(rounds);
}

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

const mediansOf = (rounds) =>
  Object.fromEntries(Object.keys(rounds[0]).map((name) => [name, median(rounds.map((figures) => figures[name]))]));

export const figure = (number) => String(Number(number.toPrecision(3)));

export function report(name, unit, ours, theirs, side = 'Flink') {
  const beside = theirs === undefined ? '' : `${side} ${figure(theirs).padStart(6)}   ratio ${figure(ours / theirs)}`;
  console.log(`${name.padEnd(48)}${figure(ours).padStart(7)} ${unit.padEnd(6)}${beside}`.trimEnd());
}
