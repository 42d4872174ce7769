// What a newcomer does, from a copy of the working tree that has never been installed or built.
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ROOT } from '../cli/drey.fixture.ts';
import { scratch } from '../core/scratch.fixture.ts';
import { loadZstd } from '../formats/zstd.ts';
import manifest from '../package.json';

const JOB = `import { defineJob, generatorSource, valueState, z } from 'drey';
export default defineJob('sums', (job) => {
  job
    .source('numbers', generatorSource({ count: 100, generate: (i) => i }))
    .keyBy((i) => (i % 2 ? 'odd' : 'even'))
    .process('sums', {
      state: { sum: valueState(z.int()) },
      processElement(i, { state }) {
        state.sum.update((state.sum.value() ?? 0) + i);
        // @ts-expect-error: the state has the type of its schema
        void (() => state.sum.update('text'));
      },
    });
});`;

const EVERY_ENTRY_POINT = Object.keys(manifest.exports)
  .filter((path) => !path.endsWith('.json'))
  .map((path, index) => `export * as entry${index} from '${join('drey', path)}';`)
  .join('\n');

const STRICT = { strict: true, exactOptionalPropertyTypes: true, noUncheckedIndexedAccess: true, skipLibCheck: false };
const TSCONFIG = {
  compilerOptions: { ...STRICT, module: 'nodenext', target: 'es2022', types: ['node'], noEmit: true },
};

/** Without what `npm run` adds, which would point back at this checkout. */
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_(?!config_(?!local_prefix))/.test(name))),
  PATH: process.env.PATH.replace(/[^:]*node_modules\/\.bin:/g, ''),
  // The newcomer has no compiler, so where zstd-napi has no binary, drey must do without it.
  CC: 'false',
  CXX: 'false',
};

function shell(cwd, command) {
  const { status, stdout, stderr } = spawnSync(command, { cwd, env, shell: true, encoding: 'utf8' });
  expect(status, `${command}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

let clone = '';

beforeAll(() => {
  clone = mkdtempSync(join(tmpdir(), 'drey-clone-'));
  const files = shell(ROOT, 'git ls-files -z --cached --others --exclude-standard').split('\0');
  for (const file of files) if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(clone, file));
  const identity = '-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false';
  shell(clone, `git init -q && git add -A && git ${identity} commit -qm copy`);
});

afterAll(() => rmSync(clone, { recursive: true, force: true }), 60_000);

/** Installs drey in a new project of the given type, and uses it there. Gives the project's node_modules. */
function expectToWork(source, type) {
  const at = scratch({ 'job.ts': JOB, 'tsconfig.json': JSON.stringify(TSCONFIG) });
  const typescript = `typescript@${manifest.devDependencies.typescript}`;
  shell(at(), `npm init -y && npm pkg set type=${type} && npm install "${source}" "${typescript}"`);
  shell(at(), 'npx --no drey run job.ts --savepoint saved');
  const rows = shell(at(), 'npx --no drey sql saved --format csv "SELECT key, value FROM sums.sum ORDER BY key"');
  expect(rows).toBe('key,value\neven,2450\nodd,2500\n');
  expect(shell(at(), 'npx --no tsc')).toBe('');

  for (const name of ['entries.mts', 'entries.mjs']) writeFileSync(at(name), EVERY_ENTRY_POINT);
  // The toolkit's batches are Flechette's tables, whose own declarations do not pass a strict check.
  // And whoever uses drey/kafka installs its client, which this project has not.
  const excused = /^node_modules\/(@uwdata\/flechette\/|drey\/dist\/.*\/kafka\/.*module '@platformatic\/kafka').*\n/gm;
  expect(shell(at(), 'npx --no tsc || true').replace(excused, '')).toBe('');
  expect(shell(at(), 'node entries.mjs')).toBe('');
  return at('node_modules');
}

test('this checkout compresses with the native zstd', async () => {
  expect((await loadZstd()).isNative).toBe(true);
});

test('the lock file ties nobody to a registry', () => {
  expect(readFileSync(join(ROOT, 'package-lock.json'), 'utf8')).not.toContain('"resolved"');
});

test('npm run demo works alone, works again, and leaves the clone clean', () => {
  for (const _ of ['first', 'again']) expect(shell(clone, 'npm run demo')).toContain('Try next');
  expect(shell(clone, 'git status --porcelain')).toBe('');
});

test('the tarball holds only what a user needs, and works in a CommonJS project', () => {
  const [{ filename, files }] = JSON.parse(shell(clone, 'npm run --silent setup && npm pack --json'));
  const needed =
    /^(dist\/.*\.(js|d\.ts|proto|java)|docs\/.*\.(md|svg|json|yml)|starter\/.*|[A-Z]+(\.md)?|package\.json)$/;
  const paths = files.map(({ path }) => path);
  expect(paths.filter((path) => !needed.test(path) || /^dist.*\.(test|test-d|fixture)\./.test(path))).toEqual([]);
  const installed = expectToWork(join(clone, filename), 'commonjs');

  // The installed drey begins a project elsewhere, by the steps that it prints.
  const at = scratch();
  const steps = shell(at(), `"${installed}/.bin/drey" init 2>&1`).match(/(?<=^ {2}).*/gm);
  expect(shell(at(), steps.join(' && ').replaceAll('npx ', 'npx --no '))).toMatch(
    /pass 2\n[\s\S]*\nbob(?! has).*12\.5/,
  );
  expect(shell(at(), `"${installed}/.bin/tsc"`)).toBe('');
});

test('a git URL works in an ES module project', () => {
  expectToWork(`git+${pathToFileURL(clone)}`, 'module');
});
