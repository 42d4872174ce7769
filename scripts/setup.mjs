// Makes a clone ready to use: installs what is missing, then builds.
import { execSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';

process.chdir(`${import.meta.dirname}/..`);
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json')) {
  await import('./build.mjs');
} else {
  console.error('Installing dependencies. This can take a minute, once.');
  // Where zstd-napi cannot download its binary, it compiles against the headers that came with Node.
  const prefix = resolve(process.execPath, '../..');
  const headers = existsSync(`${prefix}/include/node`) ? { npm_config_nodedir: prefix } : {};
  const env = { JOBS: 'max', ...headers, ...process.env };
  execSync('npm ci --include=dev', { stdio: ['ignore', 2, 2], env }); // builds too, through "prepare"
}
