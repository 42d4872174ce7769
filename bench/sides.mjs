// One run of each side, in a process of its own.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const here = (name) => join(import.meta.dirname, name);

const scratchRoot = mkdtempSync(join(tmpdir(), 'drey-bench-'));
process.on('exit', () => rmSync(scratchRoot, { recursive: true, force: true }));
let scratchCount = 0;
export const scratch = () => join(scratchRoot, String(scratchCount++));

export function lines(command, args, env = {}, timeout = undefined) {
  const options = {
    encoding: 'utf8',
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    cwd: scratchRoot,
    timeout,
    killSignal: 'SIGKILL',
  };
  const { status, stdout, stderr, error } = spawnSync(command, args, options);
  // "drey diff" ends with 1 when it has found something.
  if (status !== 0 && !(status === 1 && args.includes('diff') && !stderr.includes('error:')))
    throw new Error(`${command} failed: ${error?.message ?? ''}${stderr}`);
  return stdout.trim().split('\n');
}

let fetchedFlink;

/** Flink's jars: those that FLINK_LIB names, or else conda-forge's. A child fetches them, as the parts do not await. */
export function flinkLib() {
  if (process.env.FLINK_LIB) return process.env.FLINK_LIB;
  const fixture = JSON.stringify(import.meta.resolve('../scripts/fetched.fixture.mjs'));
  const fetch = `import(${fixture}).then((it) => it.condaPackage('apache-flink-libraries', '2.2.0')).then(console.log)`;
  fetchedFlink ??= lines(process.execPath, ['-e', fetch])[0];
  return join(fetchedFlink, 'pyflink/lib');
}

export function flink(args, env) {
  return JSON.parse(lines('bash', [here('flink.sh'), ...args.map(String)], { FLINK_LIB: flinkLib(), ...env }).at(-1));
}

/** Each of the sink's subtasks prints a checksum, and they add up. */
export function checksumOf(printed) {
  const total = (part, radix) => printed.reduce((sum, line) => sum + Number.parseInt(line.split(':')[part], radix), 0);
  return `${total(0, 10)}:${(total(1, 16) >>> 0).toString(16).padStart(8, '0')}`;
}

/** Node's arguments for one run of a job file. */
export const dreyArgs = (params, options, job) => [here('drey.mjs'), here(job), JSON.stringify({ params, ...options })];

/** From the lines that such a run has printed. */
export function resultOf(all) {
  const printed = all.slice(0, -1);
  return { ...JSON.parse(all.at(-1)), printed, checksum: checksumOf(printed) };
}

export const drey = (params, options = {}, job = 'workloads.ts') =>
  resultOf(lines(process.execPath, dreyArgs(params, options, job)));

/** With a split for each thread. */
export const dreyOn = (parallelism, params, options, job) =>
  drey({ ...params, splits: parallelism }, { parallelism, ...options }, job);

/** Million records a second. */
export const rateOf = ({ recordsRead, seconds }) => recordsRead / seconds.running / 1e6;

/** The seconds, peak memory and output of one `drey` command. */
export function command(...args) {
  const report = 'data:text/javascript,process.on("exit", () => console.log(process.resourceUsage().maxRSS >> 10))';
  const start = performance.now();
  const printed = lines(process.execPath, ['--import', report, here('../dist/cli/main.js'), ...args]);
  return { seconds: (performance.now() - start) / 1000, peakRssMB: Number(printed.pop()), printed };
}

export function agree(...runs) {
  const checksums = new Set(runs.map(({ checksum }) => checksum));
  if (checksums.size > 1)
    throw new Error(`The checksums differ, so the comparison is void: ${[...checksums].join(', ')}`);
}
