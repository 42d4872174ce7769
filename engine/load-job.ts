import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { io, show } from '../core/errors.ts';
import { JobDefinition } from './api/job.ts';
import { bundleJob } from './bundle-job.ts';
import { guarded } from './runtime/failure.ts';
import { invalidJob } from './runtime/graph.ts';

/** Loads the job that a TypeScript or JavaScript file exports as its default. In it, "drey" is this copy of drey. */
export async function loadJob(file: string | URL): Promise<JobDefinition> {
  const path = file instanceof URL ? fileURLToPath(file) : file;
  return importJob(path, (await bundleJob(path)).code);
}

export async function importJob(path: string, code: Uint8Array): Promise<JobDefinition> {
  const job = await importDefault(path, code);
  if (job instanceof JobDefinition) return job;
  throw invalidJob(
    `The default export of ${path} is ${show(job)}, not a job.`,
    "Write: export default defineJob('name', (job) => { ... }).",
  );
}

export async function importDefault(path: string, code: Uint8Array): Promise<unknown> {
  const folder = await io('create a folder in', tmpdir(), () => mkdtemp(join(tmpdir(), 'drey-job-')));
  try {
    const file = join(folder, 'job.mjs');
    await io('write', file, () => writeFile(file, code));
    process.setSourceMapsEnabled(true); // so that errors name the job's own lines
    const { default: exported } = await guarded(path, () => import(pathToFileURL(file).href));
    return exported?.__esModule ? exported.default : exported;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
