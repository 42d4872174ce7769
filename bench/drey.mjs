// Runs a job file with the options given as JSON, and prints its summary and this process's peak memory as JSON.
import { runJob } from '../dist/index.js';

const [file, options] = process.argv.slice(2);
const summary = await runJob(file, JSON.parse(options));
console.log(JSON.stringify({ ...summary, peakRssMB: process.resourceUsage().maxRSS >> 10 }));
