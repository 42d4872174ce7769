// Random streams with disorder and restores, to be run on a harness and on a simple model side by side.
import fc from 'fast-check';
import { memoryDisk } from '../state/level/disk.fixture.ts';
import { Budget } from '../state/level/usage.ts';
import { testStream } from './function-harness.ts';

export const KEYS = ['a', 'b', 'c'];
export const between = (min, max) => fc.integer({ min, max });

export function forAll(arbitraries, check, numRuns = 150) {
  return fc.assert(fc.asyncProperty(fc.record(arbitraries), check), { seed: 2027, numRuns });
}

/** `{ record, time }`, `{ watermark }`, `{ clock }`, `{ checkpoint }` and `{ restore }`. Time drifts upward, from below 0. */
function steps(fields) {
  const record = fc.record({ key: fc.constantFrom(...KEYS), ...fields });
  const step = fc.oneof(
    { weight: 12, arbitrary: fc.record({ record, offset: between(-12, 20) }) },
    { weight: 4, arbitrary: fc.record({ advance: between(1, 12) }) },
    { weight: 3, arbitrary: fc.record({ tick: between(1, 12) }) },
    { weight: 1, arbitrary: fc.constant({ restore: true }) },
    { weight: 2, arbitrary: fc.constant({ checkpoint: true }) },
  );
  return fc.array(step, { maxLength: 70, size: 'max' }).map((steps) => {
    let [watermark, clock] = [-30, 0];
    return steps.map(({ record, offset, advance, tick, ...other }, id) => {
      if (record) return { record: { ...record, id }, time: watermark + offset };
      return advance ? { watermark: (watermark += advance) } : tick ? { clock: (clock += tick) } : other;
    });
  });
}

/** The backends that a test's harnesses take in turn, one after each restore. */
const anyBackends = fc.constantFrom(['heap'], ['level'], ['heap', 'level'], ['level', 'heap']);

export const scripts = (fields = {}) => fc.record({ backends: anyBackends, steps: steps(fields) });

/** The cache has room for about one key. */
function backendOptions(backend) {
  const budget = new Budget(200);
  return backend === 'level' && { newLevel: () => ({ budget, disk: memoryDisk(), wake() {} }) };
}

/** Plays steps on a piece of a job. After each, and after the drain, `check` gets the step and what came of it. */
export async function play(build, { backends, steps }, check) {
  let opened = 0;
  const open = (from) => testStream(build, { from, ...backendOptions(backends[opened++ % backends.length]) });
  let harness = await open();
  let [seen, seenLate] = [0, 0];
  const report = (step) => {
    const [emitted, late] = [harness.emitted(), harness.lateRecords()];
    check(step, { emitted: emitted.slice(seen), late: late.slice(seenLate), harness });
    [seen, seenLate] = [emitted.length, late.length];
  };
  for (const step of steps) {
    if (step.record) harness[step.record.second ? 'push2' : 'push'](step.record, step.time);
    if ('watermark' in step) harness.watermark(step.watermark);
    if ('clock' in step) harness.setClock(step.clock);
    if (step.restore) {
      harness = await open(await harness.snapshot());
      seen = seenLate = 0;
    }
    if (backends.includes('level')) await harness.settle();
    if (step.checkpoint) await harness.snapshot();
    report(step);
  }
  await harness.drain();
  report({ drain: true, watermark: Infinity });
  return harness;
}

/** For comparing lists whose order is not promised. */
export const unordered = (values) => values.map((value) => JSON.stringify(value)).sort();
