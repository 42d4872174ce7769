// Holds the tables of reference.md against the entry points as the compiler sees them, and against the built command.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { globSync } from 'tinyglobby';
import { API, SymbolFlags } from 'typescript/sync';
import { afterAll, expect, test } from 'vitest';
import { DREY, ROOT } from '../cli/drey.fixture.ts';
import { exports as packageExports } from '../package.json';

const ENTRY_POINTS = Object.entries(packageExports)
  .filter(([, { types }]) => types)
  .map(([path, { types }]) => [join('drey', path), join(ROOT, types.replace(/^\.\/dist|\.d(?=\.ts$)/g, ''))]);
/** drey's own layers call these on each other. */
const INTERNAL_MEMBERS = ['Savepoint.contents', 'MetricGroup.peek'];
/** drey heeds these through Node. */
const NODE_VARIABLES = ['NO_COLOR', 'TMPDIR'];

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const spansIn = (cell = '') => Array.from(cell.matchAll(/`(.+?)`/g), ([, span]) => span);
const namesIn = (cell) => spansIn(cell).map((span) => span.replace(/\(.*/, ''));

/** The rows of every table, each by its columns' heads and with the title of its section. */
const ROWS = read('docs/reference.md')
  .split(/^## /m)
  .flatMap((section) =>
    (section.match(/(^\|.*\n)+/gm) ?? []).flatMap((table) => {
      const [heads, , ...rows] = table.match(/.+/g).map((line) => line.split('|').map((cell) => cell.trim()));
      const [title] = spansIn(section.split('\n')[0]);
      return rows.map((cells) => ({ title, ...Object.fromEntries(heads.map((head, at) => [head, cells[at]])) }));
    }),
  );

/** Each name that the page gives an entry point, with the members that follow it. */
function listedIn(entryPoint) {
  const listed = [];
  for (const name of ROWS.filter(({ title }) => title === entryPoint).flatMap((row) => namesIn(row.Name))) {
    if (name.startsWith('.')) listed.at(-1).members.push(name.slice(1));
    else listed.push({ name, members: [] });
  }
  return listed;
}

const compiler = new API({ cwd: ROOT });
afterAll(() => compiler.close());
const config = join(ROOT, 'tsconfig.json');
const { program, checker } = compiler.createSnapshot({ openProjects: [config] }).getConfiguredProject(config);

function exportsOf(file) {
  const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
  const target = (symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
  return new Map(symbols.map((symbol) => [symbol.name, target(symbol)]));
}

const propertiesOf = (symbol) => checker.getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol));

function expectSame(listed, real) {
  const [missing, unknown] = [
    real.filter((each) => !listed.includes(each)),
    listed.filter((each) => !real.includes(each)),
  ];
  expect({ missing, unknown }).toEqual({ missing: [], unknown: [] });
}

test.each(ENTRY_POINTS)('the reference has exactly the names that %s exports', (entryPoint, file) => {
  expectSame(
    listedIn(entryPoint).map(({ name }) => name),
    [...exportsOf(file).keys()],
  );
});

test('a type whose members are listed has exactly those, beside what it shares with another that is listed', () => {
  const types = ENTRY_POINTS.flatMap(([entryPoint, file]) => {
    const symbols = exportsOf(file);
    return listedIn(entryPoint)
      .filter(({ members }) => members.length > 0)
      .map((type) => ({ ...type, real: publicMembersOf(symbols.get(type.name)) }));
  });
  const placesOfListed = types.flatMap(({ members, real }) => members.map((member) => real.get(member)));
  const isShared = (place) => placesOfListed.includes(place);
  expect(types.map(({ name }) => name)).toEqual(expect.arrayContaining(['DataStream', 'RunOptions', 'Savepoint']));
  expectSame(
    [...INTERNAL_MEMBERS, ...types.flatMap(({ name, members }) => members.map((member) => `${name}.${member}`))],
    types.flatMap(({ name, members, real }) =>
      [...real]
        .filter(([member, place]) => members.includes(member) || !isShared(place))
        .map(([member]) => `${name}.${member}`),
    ),
  );
});

/** By name, where each is declared. A member that a class implements counts as the interface's. */
function publicMembersOf(symbol) {
  const members = propertiesOf(symbol).map(({ name, declarations: [first] }) => ({ name, node: first.resolve() }));
  return new Map(
    members
      .filter(({ name, node }) => /^[a-z]/.test(name) && !/^(private|protected) /.test(node.getText()))
      .map(({ name, node }) => [name, `${node.getSourceFile().fileName} ${name}`]),
  );
}

test('the reference has exactly the error codes', () => {
  const codes = checker.getDeclaredTypeOfSymbol(exportsOf(join(ROOT, 'index.ts')).get('ErrorCode')).getTypes();
  expectSame(
    ROWS.flatMap((row) => spansIn(row.Code)),
    codes.map(({ value }) => value),
  );
});

test('the reference has exactly the commands, their arguments and their flags', () => {
  const printCommands = `
    import { Command } from 'commander';
    Command.prototype.parseAsync = function () {
      console.log(JSON.stringify(this.commands.map((command) => ({
        name: command.name(),
        operands: command.registeredArguments.map((each) => [each.name().toUpperCase(), each.required]),
        flags: command.options.map(({ long, required }) => [long, required]),
      }))));
    };
    await import('${pathToFileURL(DREY)}');`;
  const commands = JSON.parse(
    execFileSync(process.execPath, ['--input-type=module', '-e', printCommands], { cwd: ROOT }),
  );
  expectSame(
    ROWS.flatMap((row) => spansIn(row.Command)),
    commands.map(({ name, operands }) =>
      ['drey', name, ...operands.map(([operand, isNeeded]) => (isNeeded ? operand : `[${operand}]`))].join(' '),
    ),
  );

  let owners;
  const listed = ROWS.filter(({ Flag }) => Flag).flatMap(({ Flag, Commands }) => {
    if (Commands !== 'the same') owners = Commands.split(', ');
    return owners.map((name) => `${name} ${spansIn(Flag)[0].replace(/ .*/, ' VALUE')}`);
  });
  expectSame(
    listed,
    commands.flatMap(({ name, flags }) =>
      flags.map(([flag, hasValue]) => `${name} ${flag}${hasValue ? ' VALUE' : ''}`),
    ),
  );
});

test('the reference has exactly the environment variables that drey reads', () => {
  const files = globSync('{core,formats,engine,cli}/**/*.ts', { cwd: ROOT, ignore: '**/*.{test,fixture}.ts' });
  const real = files.flatMap((file) => read(file).match(/(?<=\benv\.)(DREY|AWS|XDG|FLINK)_\w+/g) ?? []);
  expectSame(
    ROWS.flatMap((row) => spansIn(row.Variable)),
    [...real, ...NODE_VARIABLES],
  );
});
