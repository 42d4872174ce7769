// The README's examples run the starter and its test, and the package test follows the printed steps.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../core/scratch.fixture.ts';
import { drey, ROOT } from './drey.fixture.ts';

const read = (path) => readFileSync(path, 'utf8');

test('a new folder gets the whole project, and is told to install drey by its path', () => {
  const at = scratch();
  const { status, stdout, stderr } = drey(['init', 'my job'], { cwd: at() });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
  expect(readdirSync(at('my job'))).toHaveLength(readdirSync(join(ROOT, 'starter')).length);
  expect(read(at('my job/.gitignore'))).toContain('.drey/');
  expect(read(at('my job/package.json'))).not.toContain('drey');
  expect(stderr.split('\n').slice(3, 5)).toEqual(["  cd 'my job'", expect.stringContaining(ROOT)]);
  expect(read(join(ROOT, 'README.md'))).toContain(read(at('my job/job.ts')));
});

test('a project that has drey keeps its own files, and has nothing to install', () => {
  const own = { 'package.json': '{}', '.gitignore': 'node_modules\n' };
  const at = scratch({ ...own, 'node_modules/drey/package.json': '{}' });
  const { status, stderr } = drey(['init'], { cwd: at() });
  expect(status).toBe(0);
  for (const [name, text] of Object.entries(own)) expect(read(at(name))).toBe(text);
  expect(stderr).toContain('Kept your package.json, .gitignore.\nAdd .drey/ to .gitignore');
  expect(stderr).toContain('Next:\n  node --test\n');
  expect(drey(['init', 'inner'], { cwd: at() }).stderr).toContain('Next:\n  cd inner\n  node --test\n');
});

test.each(['job.ts', 'orders.csv'])('nothing is written beside a %s', (name) => {
  const at = scratch({ [name]: 'mine' });
  expect(drey(['init'], { cwd: at() })).toMatchObject({ status: 1, stderr: expect.stringContaining(name) });
  expect(readdirSync(at())).toEqual([name]);
  expect(read(at(name))).toBe('mine');
});
