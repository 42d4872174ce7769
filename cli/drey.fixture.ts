import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';

export const ROOT = resolve(import.meta.dirname, '..');
export const DREY = resolve(ROOT, 'dist/cli/main.js');

/** Runs the built command to its end. */
export function drey(args, options = {}) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [DREY, ...args], { encoding: 'utf8', ...options });
  return { status, stdout, stderr };
}
