// Every page is run in a folder of its own. A block marked title="NAME" is written to that file and type-checked.
// In a console block, a line that begins with "$ " is run, and must print the lines under it; "…" stands for any text.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { DREY, ROOT } from '../cli/drey.fixture.ts';
import { scratch } from '../core/scratch.fixture.ts';

const PAGES = ['README.md', 'CONTRIBUTING.md', ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)].filter(
  (name) => name.endsWith('.md'),
);

const TSCONFIG = {
  compilerOptions: {
    strict: true,
    noEmit: true,
    module: 'nodenext',
    target: 'esnext',
    types: ['node'],
    skipLibCheck: true,
    allowImportingTsExtensions: true,
  },
};

function blocksOf(page) {
  const matches = readFileSync(join(ROOT, page), 'utf8').matchAll(/^```(\w*)(?: title="(.+)")?\n([\s\S]*?)^```$/gm);
  return Array.from(matches, ([, language, title, text]) => ({ language, title, text }));
}

/** A project that has drey installed. */
function project() {
  const at = scratch({ 'package.json': '{ "type": "module" }', 'tsconfig.json': JSON.stringify(TSCONFIG) });
  mkdirSync(at('node_modules/.bin'), { recursive: true });
  symlinkSync(ROOT, at('node_modules/drey'));
  symlinkSync(join(ROOT, 'node_modules/@types'), at('node_modules/@types'));
  symlinkSync(join(ROOT, 'test-data'), at('test-data'));
  symlinkSync(DREY, at('node_modules/.bin/drey'));
  const env = {
    ...process.env,
    DREY_CHECKPOINT_DIR: '',
    npm_config_loglevel: 'error',
    PATH: at('node_modules/.bin') + delimiter + process.env.PATH,
  };
  const shell = (command) => spawnSync('bash', ['-c', `exec 2>&1; ${command}`], { cwd: at(), env, encoding: 'utf8' });
  return { at, shell };
}

/** Durations differ from run to run, and so may a savepoint's size, since it holds paths. */
const settled = (text) =>
  text
    .replace(/ in [\d.]+ m?s\b/g, ' in a while')
    .replace(/ \([\d.]+ kB\) to /g, ' (some kB) to ')
    .replace(/ +$/gm, '');

function asPattern(expected) {
  const pieces = settled(expected).split('…');
  return new RegExp(`^${pieces.map((piece) => piece.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('[^]*?')}$`);
}

test.each(PAGES)('the examples in %s compile and print what the page shows', (page) => {
  const { at, shell } = project();
  const blocks = blocksOf(page);
  expect(blocks.filter(({ language, title }) => ['ts', 'js'].includes(language) && !title)).toEqual([]);
  for (const { language, title, text } of blocks) {
    if (title) {
      mkdirSync(dirname(at(title)), { recursive: true });
      writeFileSync(at(title), text);
    }
    for (const step of language === 'console' ? text.split(/^\$ /m).slice(1) : []) {
      const [, command, expected] = /^((?:.*\\\n)*.*)\n([\s\S]*)$/.exec(step);
      expect(settled(shell(command).stdout), command).toMatch(asPattern(expected));
    }
  }
  if (blocks.some(({ language }) => language === 'ts')) {
    expect(shell(`"${join(ROOT, 'node_modules/.bin/tsc')}"`)).toMatchObject({ stdout: '', status: 0 });
  }
});

const proseOf = (page) => readFileSync(join(ROOT, page), 'utf8').replace(/^```[\s\S]*?^```$/gm, '');

/** As GitHub makes them from headings. */
const anchorsOf = (page) =>
  Array.from(proseOf(page).matchAll(/^#+ (.+)/gm), ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.each(PAGES)('the relative links in %s lead to a file, and to a heading in it', (page) => {
  const links = Array.from(proseOf(page).matchAll(/\]\((?!\w+:)([^)]+)\)/g), ([, link]) => link);
  const isBroken = (link) => {
    const [path, anchor] = link.split('#');
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  };
  expect(links.filter(isBroken)).toEqual([]);
});

test.each(['CONTRIBUTING.md', 'docs/architecture.md'])('the files and folders that %s names exist', (page) => {
  const paths = proseOf(page).match(/(?<=`)[\w./-]*(\/|\.ts)[\w./-]*(?=`)/g);
  expect(paths.length).toBeGreaterThan(20);
  expect(paths.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});
