import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A folder with `files` in it, removed after the test. Gives a function that makes paths inside it. */
export function scratch(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'drey-test-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const at = (...names) => join(folder, ...names);
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), contents);
  }
  return at;
}

/** The error that `work` throws or rejects with. */
export async function failureOf(work) {
  try {
    await work();
  } catch (error) {
    return error;
  }
  throw new Error('Expected a failure, but there was none.');
}
