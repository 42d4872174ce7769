// Copies the folder "starter" of this package, and says what to type next.
import { constants, copyFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { DreyError, io } from '../core/errors.ts';
import { say, shellQuoted } from './terminal.ts';

const PACKAGE = dirname(createRequire(import.meta.url).resolve('drey/package.json'));

/** These work only together, so none is written if one is there. */
const JOB_FILES = ['job.ts', 'job.test.mjs', 'orders.csv'];
/** A project's own are kept. */
const PROJECT_FILES = ['package.json', 'tsconfig.json', '.gitignore'];

export function init(folder: string): void {
  const isThere = (name: string) => existsSync(join(folder, name));
  const taken = JOB_FILES.find(isThere);
  if (taken !== undefined) {
    throw new DreyError('OUTPUT_CONFLICT', `${join(folder, taken)} is already there, so nothing was written.`, {
      hint: 'Name a new folder: drey init FOLDER',
    });
  }
  const kept = PROJECT_FILES.filter(isThere);
  const written = [...JOB_FILES, ...PROJECT_FILES].filter((name) => !kept.includes(name));
  io('create', folder, () => mkdirSync(folder, { recursive: true }));
  for (const name of written) copyFromStarter(name, join(folder, name));

  say(`Wrote ${written.join(', ')}.${kept.length > 0 ? ` Kept your ${kept.join(', ')}.` : ''}`);
  const ignores = join(folder, '.gitignore');
  if (!io('read', ignores, () => readFileSync(ignores, 'utf8')).includes('.drey'))
    say('Add .drey/ to .gitignore: checkpoints go there.');
  say(['', 'Next:', ...nextSteps(folder).map((step) => `  ${step}`)].join('\n'));
}

function copyFromStarter(name: string, path: string): void {
  const source = join(PACKAGE, 'starter', name.replace(/^\./, '')); // npm packs no file called .gitignore
  io('write', path, () => copyFileSync(source, path, constants.COPYFILE_EXCL));
}

function nextSteps(folder: string): string[] {
  return [
    ...(resolve(folder) === process.cwd() ? [] : [`cd ${asWord(folder)}`]),
    // By its path: the name alone would be looked up in a registry, where drey is not.
    ...(hasDrey(resolve(folder)) ? [] : [`npm install ${asWord(PACKAGE)}`]),
    'node --test',
    'npx drey run job.ts --savepoint monday',
    'npx drey sql monday "FROM customers.totals"',
  ];
}

function hasDrey(folder: string): boolean {
  return existsSync(join(folder, 'node_modules/drey')) || (folder !== dirname(folder) && hasDrey(dirname(folder)));
}

const asWord = (path: string) => (/^[\w./@-]+$/.test(path) ? path : shellQuoted(path));
