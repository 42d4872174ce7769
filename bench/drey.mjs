// Runs a job file with the options given as JSON, and prints its summary and this process's peak memory as JSON.
import { existsSync, readFileSync } from 'node:fs';
import { runJob } from '../dist/index.js';

const STATUS = '/proc/self/status';
let peakPrivateMB = 0;
const sample = () =>
  (peakPrivateMB = Math.max(peakPrivateMB, /RssAnon:\s*(\d+)/.exec(readFileSync(STATUS, 'utf8'))[1] >> 10));
if (existsSync(STATUS)) setInterval(sample, 200).unref();

const [file, options] = process.argv.slice(2);
const summary = await runJob(file, { fresh: true, ...JSON.parse(options) });
console.log(JSON.stringify({ ...summary, peakPrivateMB, peakRssMB: process.resourceUsage().maxRSS >> 10 }));
