#!/usr/bin/env node
// Each command loads what it needs only when it runs, so that the others, and --help, start at once.
import { createRequire } from 'node:module';
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { LOG_LEVELS } from '../engine/api/runtime-context.ts';
import { reportError } from './terminal.ts';

const EXIT = { done: 0, failed: 1, wrongUsage: 2 };

function addParam(text: string, params: Record<string, string> = {}): Record<string, string> {
  const at = text.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('Write it as NAME=VALUE.');
  return { ...params, [text.slice(0, at)]: text.slice(at + 1) };
}

/** An unset shell variable would otherwise name the current folder. */
function folder(path: string): string {
  if (path === '') throw new InvalidArgumentError('Name a folder.');
  return path;
}

const collect = (value: string, values: string[] = []) => [...values, value];
const example = (...lines: string[]) => `\nExample:\n${lines.map((line) => `  ${line}`).join('\n')}`;

const program = new Command('drey')
  .description('Run stateful stream jobs, and treat their saved state as data.')
  .version(createRequire(import.meta.url)('drey/package.json').version)
  .showHelpAfterError('Add --help to see the usage.')
  .exitOverride();

program
  .command('run')
  .description('run a job until its input ends or it is stopped')
  .argument('<job>', 'a TypeScript or JavaScript file that exports a job')
  .option('--param <name=value>', 'give the job a parameter (repeatable)', addParam)
  .option('--from <savepoint>', 'start from saved state', folder)
  .option('--savepoint <folder>', 'save the state at the end or on Ctrl-C, leaving timers open', folder)
  .option('--drain', 'fire all event-time timers first, even with --savepoint or on Ctrl-C')
  .option('--drop <uid[.state]>', 'with --from: leave this saved state behind (repeatable)', collect)
  .option('--allow-drained', 'with --from: accept a savepoint that was drained')
  .option('--rewind-output', 'with --from: remove output that was written after the savepoint')
  .option('--checkpoint-dir <folder>', 'where jobs keep their own files, such as late records (default: .drey)', folder)
  .addOption(new Option('--log-level <level>', 'the least that is logged (default: info)').choices(LOG_LEVELS))
  .option('--metrics <file>', 'append all metrics as NDJSON, every ten seconds and at the end', folder)
  .addHelpText(
    'after',
    example(
      'drey run job.ts --param input=monday.csv --savepoint monday',
      'drey run job.ts --param input=tuesday.csv --from monday --savepoint tuesday',
    ),
  )
  .action(async (job, options, command) => {
    if (options.from === undefined && (options.drop || options.allowDrained || options.rewindOutput)) {
      command.error('error: --drop, --allow-drained and --rewind-output apply only with --from');
    }
    await (await import('./run.ts')).run(job, options);
  });

program
  .command('inspect')
  .description('list the operators and states in a savepoint')
  .argument('<savepoint>')
  .option('--json', 'print JSON')
  .addHelpText('after', example('drey inspect monday'))
  .action(async (path, options) => (await import('./inspect.ts')).inspect(path, options));

program
  .command('sql')
  .description('query a savepoint: each operator is a schema, and each state a table')
  .argument('<savepoint>')
  .argument('[query]', 'without it, the query is read from standard input')
  .addOption(
    new Option('--format <format>', 'how to print the rows')
      .choices(['table', 'csv', 'json', 'ndjson'])
      .default('table'),
  )
  .option('--allow-files', 'let the query read and write local files')
  .option('--memory-limit <size>', 'what a sort, join or grouping may use before it spills to disk')
  .addHelpText(
    'after',
    example('drey sql monday "SELECT key, value.spent FROM customers.totals ORDER BY 2 DESC LIMIT 10"'),
  )
  .action(async (path, query, options, command) => {
    if (query === undefined && process.stdin.isTTY) command.error("error: missing argument 'query'");
    await (await import('./sql.ts')).sql(path, query, options);
  });

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.wrongUsage;
  } else {
    reportError(error);
    process.exitCode = EXIT.failed;
  }
}
// A job may leave a timer or a socket open. Once all output has gone, nothing is left to wait for.
process.stdout.write('', () => process.stderr.write('', () => process.exit()));
