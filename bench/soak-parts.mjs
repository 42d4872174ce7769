// Whether memory and disk stay flat in a long run, on both backends at once. It reads Linux's /proc.
import { execFile } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { globSync } from 'tinyglobby';
import { figure, minutes } from './report.mjs';
import { agree, dreyArgs, resultOf, scratch } from './sides.mjs';

const SAMPLE_MS = 1700; // out of step with the checkpoints
const PERIODS = 6;
/** The default cache would hold every live key, and leave LevelDB idle. */
const BACKENDS = { heap: {}, level: { backend: 'level', cacheSize: '16MB' } };

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/** In MB. The job removes files while they are counted. */
function sample(pid, folder) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const memory = (name) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)?.[1]) / 1024;
  const disk = (files) =>
    sum(files.map((file) => statSync(join(folder, file), { throwIfNoEntry: false })?.size ?? 0)) / 2 ** 20;
  const files = globSync('**', { cwd: folder, dot: true });
  return {
    resident: memory('VmRSS'),
    'without mapped files': memory('RssAnon'),
    checkpoints: disk(files.filter((file) => !isWorkingFile(file))),
    'working folder': disk(files.filter(isWorkingFile)),
  };
}

const isWorkingFile = (file) => file.includes('/level/');

async function watch(options) {
  const checkpointDir = scratch();
  const running = promisify(execFile)(
    process.execPath,
    dreyArgs({ minutes }, { checkpointDir, ...options }, 'soak.ts'),
  );
  const periods = Array.from({ length: PERIODS }, () => []);
  const start = performance.now();
  const sampler = setInterval(() => {
    const period = periods[Math.floor((PERIODS * (performance.now() - start)) / (60_000 * minutes))];
    const found = period && sample(running.child.pid, checkpointDir);
    if (found?.resident) period.push(found); // a process that is ending has no size
  }, SAMPLE_MS);
  running.child.on('exit', () => clearInterval(sampler));
  return { ...resultOf((await running).stdout.trim().split('\n')), periods };
}

async function soak() {
  const results = await Promise.all(Object.values(BACKENDS).map(watch));
  const row = (name, cells) => console.log(name.padEnd(36) + cells.map((cell) => cell.padStart(8)).join(''));
  row(`mean MB in each sixth of ${minutes} min`, [...'123456', '6 / 2']);
  for (const [index, backend] of Object.keys(BACKENDS).entries()) {
    const { periods, recordsRead, seconds, restarts } = results[index];
    console.log(`${backend}: ${figure(recordsRead / seconds.running)} records a second, ${restarts} restarts`);
    for (const name of Object.keys(periods.flat()[0])) {
      const means = periods.map((samples) => sum(samples.map((each) => each[name])) / samples.length);
      if (means.some((mean) => mean > 0)) row(`  ${name}`, [...means, means.at(-1) / means[1]].map(figure));
    }
  }
  agree(...results);
}

/** These run only when they are named. */
export const LONG_PARTS = { soak };
