// A failure here shows that some crash or disk fault loses or repeats a record. Its seed replays it:
// DREY_SEEDS sets how many are run, and DREY_FIRST_SEED the first.
import { basename } from 'node:path';
import { defineJob, z } from 'drey';
import { beforeAll, describe, expect, test } from 'vitest';
import { startIn } from '../run/start-job.ts';
import { memoryDisk } from '../state/level/disk.fixture.ts';
import { audit, auditedJob, SPLITS } from './audit.fixture.ts';
import { raise, SimulatedDisk, seeded, withClock } from './simulation.fixture.ts';

const KEYS = 11;
const SEEDS = Number(process.env.DREY_SEEDS ?? 8);
const FIRST_SEED = Number(process.env.DREY_FIRST_SEED ?? 0);

class Simulation {
  time = 1000;
  restarts = 0;
  /** Every file that a reader could have seen. */
  seen = new Map();

  constructor(seed, count) {
    this.count = count;
    this.random = seeded(seed);
    this.disk = new SimulatedDisk(this.random);
  }

  /**
   * Runs the job in one process, and says whether it finished. `fault(number, name)` may say 'crash' or 'fail' for each
   * change to the disk.
   */
  async start(fault, options) {
    let [changes, isDead] = [0, false];
    const before = (name) => {
      const verdict = isDead ? 'crash' : fault(changes++, name);
      if (verdict === 'fail') raise('IO_FAILED', `The disk failed at ${name}.`);
      if ((isDead = verdict === 'crash')) raise('STOPPED', 'The process is dead.');
    };
    const outcome = await withClock(this.time, (clock) => {
      const world = {
        clock,
        storage: this.disk.storage(clock, before),
        openDisk: memoryDisk,
        claim: async () => async () => {},
      };
      const settings = {
        checkpointDir: '/jobs',
        checkpointInterval: 8,
        cacheSize: 2000,
        restartDelay: 1,
        restarts: 50,
        onNotice: (notice) => (this.restarts += Number(notice.includes('Restarting'))),
      };
      return startIn(world, this.job(clock), { ...settings, ...options })
        .done.catch((error) => error)
        .finally(() => (this.time = clock.time));
    });
    isDead = true;
    for (const [path, text] of this.visible()) {
      expect(this.seen.get(path) ?? text, `${path} never changes`).toBe(text);
      this.seen.set(path, text);
    }
    // A job that had finished leaves nothing to resume, so its own output is now another run's.
    const hasFinished = outcome.job !== undefined || /holds the output of another run/.test(outcome.message);
    if (!hasFinished && !['STOPPED', 'IO_FAILED'].includes(outcome.code)) throw outcome;
    return hasFinished;
  }

  anyLayout() {
    return { parallelism: 1 + this.random(3), backend: this.random(2) ? 'heap' : 'level' };
  }

  job(clock) {
    const pause = () => new Promise((resolve) => clock.after(this.random(4), resolve));
    const open = (split, next = 0) => ({
      read: async () => {
        await pause();
        const records = Array.from({ length: Math.min(2, this.count - next) }, () => ({
          i: next++,
          split: Number(split),
        }));
        return records.length > 0 ? { records, position: next } : undefined;
      },
    });
    const events = { position: z.int(), splits: () => [...Array(SPLITS).keys()].map(String), open };
    return defineJob('audit', (job) => auditedJob(job, events, { out: '/out', keys: KEYS, pause }));
  }

  visible() {
    const paths = this.disk.below(this.disk.find('/out')).filter((path) => /^part-/.test(basename(path)));
    return new Map(paths.map((path) => [path, this.disk.find(`/out/${path}`).bytes.toString()]));
  }

  problems() {
    this.disk.losePower();
    const visible = this.visible();
    const linesIn = (folder) =>
      [...visible].flatMap(([path, text]) => (path.startsWith(folder) ? text.trim().split('\n').map(JSON.parse) : []));
    const takenBack = [...this.seen.keys()].filter((path) => visible.get(path) !== this.seen.get(path));
    const litter = this.disk.below(this.disk.find('/out')).filter((path) => basename(path).startsWith('.'));
    return [
      ...audit({ records: linesIn('records'), windows: linesIn('windows') }, this.count, KEYS),
      ...takenBack,
      ...litter,
    ];
  }
}

// Simulated time passes while modules load, so a seed would run differently if it came first.
beforeAll(async () => {
  const simulation = new Simulation(0, 10);
  await simulation.start((_, name) => name === 'renamed' && simulation.visible().size > 0 && 'crash', {});
  await simulation.start(() => {}, { parallelism: 2, backend: 'level' });
}, 120_000);

/** Crashes the same short run at each change of which `isChosen(name)` holds. Then `goOn` has it, and then it ends. */
async function crashAtEach(isChosen, goOn) {
  const [layout, cuts] = [{ parallelism: 2 }, []];
  await new Simulation(1, 10).start((number, name) => void (isChosen(name) && cuts.push(number)), layout);
  for (const cut of cuts) {
    const simulation = new Simulation(1, 10);
    await simulation.start((number) => number === cut && 'crash', layout);
    await goOn(simulation);
    expect(await simulation.start(() => {}, simulation.anyLayout())).toBe(true);
    expect(simulation.problems(), `crash at change ${cut}`).toEqual([]);
  }
  return cuts.length;
}

test('a power cut at any change to the disk loses and repeats nothing', async () => {
  // A cut at a sync may lose any of the changes before it, so only the long form cuts at those too.
  const isChosen = (name) => name === 'sync' || process.env.DREY_SEEDS !== undefined;
  expect(await crashAtEach(isChosen, ({ disk }) => disk.losePower())).toBeGreaterThan(40);
}, 300_000);

describe('a rename that a killed process had not synced is made durable before it is acted on', () => {
  const isRename = (name) => name === 'renamed';

  test('with a power cut at the end', async () => {
    expect(await crashAtEach(isRename, () => {})).toBeGreaterThan(5);
  });

  test('with a power cut once the next start has committed output', async () => {
    await crashAtEach(isRename, async (simulation) => {
      await simulation.start((_, name) => name === 'create' && 'crash', simulation.anyLayout());
      simulation.disk.losePower(() => false);
    });
  });
});

test('folders that a killed process had made, and a part that it had removed, stay so after a power cut', async () => {
  const simulation = new Simulation(0, 10);
  await withClock(0, async (clock) => {
    const [storage, folder] = [simulation.disk.storage(clock, () => {}), '/out/records/old'];
    await storage.makeFolder(folder, '/out');
    await storage.create(`${folder}/.part-00000001-0-a-b-00000.ndjson`).close();
    await storage.syncFolder(folder);
    await storage.remove(`${folder}/.part-00000001-0-a-b-00000.ndjson`);
  });
  await simulation.start(() => {}, { checkpointDir: '/out/jobs' });
  simulation.disk.losePower(() => false);
  expect(simulation.problems()).toEqual([]);
});

test('kills, power cuts and failing writes, syncs and renames, at any parallelism and on either backend', async () => {
  const totals = { starts: 0, restarts: 0 };
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    const simulation = new Simulation(seed, 80);
    const { random } = simulation;
    const fault = (_, name) =>
      random(200) === 0 ? 'crash' : random(name.startsWith('rename') ? 40 : 400) === 0 && 'fail';
    for (let hasFinished = false; !hasFinished; totals.starts++) {
      hasFinished = await simulation.start(fault, simulation.anyLayout()).catch((cause) => {
        throw new Error(`Seed ${seed}: ${cause.message}`, { cause });
      });
      if (random(2)) simulation.disk.losePower();
    }
    expect(simulation.problems(), `seed ${seed}`).toEqual([]);
    totals.restarts += simulation.restarts;
  }
  if (SEEDS === 1) return;
  expect(totals.starts).toBeGreaterThan(2 * SEEDS);
  expect(totals.restarts).toBeGreaterThan(0);
}, 3_000_000);
