import { type Command, CommanderError, Option } from 'commander';
import { reportError } from '../terminal.ts';
import { logJsonError, wrapStderr } from './json-log.ts';
import { addParam, collect, EXIT, example, folder, numberOrText } from './options.ts';

const checkpointDir = () =>
  new Option(
    '--checkpoint-dir <folder>',
    'where each job has its folder (default: $DREY_CHECKPOINT_DIR or .drey)',
  ).argParser(folder);

const flink = () => new Option('--flink <url>', 'on the Flink cluster whose web page is at this address');
const onCluster = () => import('../cluster.ts');
const controls = (options: { flink?: string }) => (options.flink === undefined ? import('../control.ts') : onCluster());

/** They need drey's own process. */
const LOCAL_ONLY = [
  'resume',
  'fresh',
  'savepoint',
  'drain',
  'metrics',
  'metricsPort',
  'metricsHost',
  'logFormat',
  'memoryLimit',
  'retain',
];
const CLUSTER_ONLY = ['detach', 'node', 'external', 'flinkConfig'];

export function addRunningCommands(program: Command): void {
  program.commandsGroup('Run jobs:');
  program
    .command('init')
    .description('write a starter job, with its input and its test; no file is replaced')
    .argument('[folder]', 'where to write it', folder, '.')
    .addHelpText('after', example('drey init', 'drey init my-job'))
    .action(async (path) => (await import('../init.ts')).init(path));

  const run = program
    .command('run')
    .description('run a job until its input ends or it is stopped, resuming if it was cut off')
    .argument('<job>', 'a TypeScript or JavaScript file that exports a job')
    .option('--param <name=value>', 'give the job a parameter (repeatable)', addParam)
    .option(
      '--parallelism <n|auto>',
      "the number of threads, or on Flink of subtasks (default: the job's own, or 1)",
      numberOrText,
    )
    .optionsGroup('Watching:')
    .addOption(
      new Option('--log-level <level>', 'the least that is logged (default: info)').choices([
        'debug',
        'info',
        'warn',
        'error',
      ]),
    )
    .addOption(
      new Option('--log-format <format>', 'json makes all of stderr one object a line (default: text)').choices([
        'text',
        'json',
      ]),
    )
    .on('option:log-format', (format) => format === 'json' && wrapStderr()) // this early, to cover wrong usage
    .option('--metrics-port <port>', 'serve /metrics for Prometheus, /health and /live', numberOrText)
    .option('--metrics-host <address>', 'where that listens (default: 127.0.0.1)')
    .option('--metrics <file>', 'append all metrics as NDJSON, every ten seconds and at the end', folder)
    .optionsGroup('Starting:')
    .option('--from <savepoint>', "begin from saved state; that run's own checkpoints outrank it", folder)
    .addOption(
      new Option('--resume', 'go on from the last checkpoint even though code or parameters have changed').conflicts(
        'fresh',
      ),
    )
    .option('--fresh', 'begin anew, leaving the last checkpoint behind')
    .option('--drop <uid[.state]>', 'with --from or --resume: leave this saved state behind (repeatable)', collect)
    .option('--allow-drained', 'with --from: accept a savepoint that was drained')
    .option('--rewind-output', 'with --from or --resume: remove output that is later than the state')
    .optionsGroup('Ending:')
    .option('--savepoint <folder>', 'save the state at the end or on Ctrl-C, leaving timers open', folder)
    .option('--drain', 'fire all event-time timers first, even with --savepoint or on Ctrl-C')
    .optionsGroup('Checkpoints and restarts:')
    .addOption(checkpointDir())
    .option('--checkpoint-interval <time>', 'from the start of one to the next (default: 10s)', numberOrText)
    .option('--checkpoint-pause <time>', 'the least between two (default: a tenth of the interval)', numberOrText)
    .option('--checkpoint-timeout <time>', 'after this a worker counts as hung (default: 10m)', numberOrText)
    .option('--retain <n>', 'how many checkpoints are kept (default: 3)', numberOrText)
    .option('--restarts <n>', 'in a row, after failures (default: 5 once there is a checkpoint)', numberOrText)
    .option('--restart-delay <time>', 'before the first; it doubles, up to 1m (default: 1s)', numberOrText)
    .optionsGroup('Memory:')
    .addOption(
      new Option('--backend <name>', 'keyed state in memory, or on disk behind a cache (default: heap)').choices([
        'heap',
        'level',
      ]),
    )
    .option('--cache-size <size>', 'with level: the cache, for all threads (default: 384MB)', numberOrText)
    .option('--write-buffer-size <size>', "with level: each keyed subtask's buffer (default: 16MB)", numberOrText)
    .option('--memory-limit <size>', "with heap: fail at this size (default: 90% of the machine's)", numberOrText)
    .optionsGroup('On a Flink cluster:')
    .addOption(flink().conflicts(LOCAL_ONLY))
    .option('--detach', "print the job's id, and do not wait for it")
    .option('--node <path>', 'Node on the TaskManagers (default: node, on their PATH)')
    .option('--external <package>', 'leave out a package that the TaskManagers have (repeatable)', collect)
    .option('--flink-config <key=value>', "one of Flink's own settings, for this job (repeatable)", addParam)
    .addHelpText(
      'after',
      example(
        'drey run job.ts --param input=monday.csv --savepoint monday',
        'drey run job.ts --param input=tuesday.csv --from monday --savepoint tuesday',
        'drey run job.ts --resume --parallelism auto',
        'drey run job.ts --flink http://localhost:8081 --parallelism 64',
      ),
    )
    .action(async (job, options, command) => {
      if (
        options.from === undefined &&
        (options.allowDrained || (!options.resume && (options.drop || options.rewindOutput)))
      ) {
        command.error(
          'error: --allow-drained applies only with --from, and --drop and --rewind-output with --from or --resume',
        );
      }
      if (options.flink === undefined && CLUSTER_ONLY.some((name) => options[name] !== undefined))
        command.error('error: --detach, --node, --external and --flink-config apply only with --flink');
      const { settingsOf } = await import('../../engine/run/options.ts');
      try {
        settingsOf(options);
      } catch (error) {
        (options.logFormat === 'json' ? logJsonError : reportError)(error);
        throw new CommanderError(EXIT.wrongUsage, 'drey.invalidOption', '');
      }
      if (options.flink !== undefined) await (await onCluster()).run(job, options);
      else if (!(await (await import('../run.ts')).run(job, options))) process.exitCode = EXIT.failed;
    });

  const bundle = program
    .command('bundle')
    .description('write a job as a jar, for "flink run" or the Kubernetes operator')
    .argument('<job>', 'a TypeScript or JavaScript file that exports a job')
    .argument('<jar>', 'a new file')
    .addHelpText(
      'after',
      example('drey bundle job.ts job.jar --parallelism 64 --checkpoint-dir s3://bucket/checkpoints'),
    )
    .action(async (job, jar, options) => (await onCluster()).bundle(job, jar, options));
  for (const option of run.options)
    if (![...LOCAL_ONLY, 'flink', 'detach'].includes(option.attributeName())) bundle.addOption(option);

  program
    .command('list')
    .description('list the jobs that are running or can be resumed')
    .option('--json', 'print JSON')
    .addOption(checkpointDir())
    .addOption(flink())
    .addHelpText('after', example('drey list'))
    .action(async (options) => (await controls(options)).list(options));

  program
    .command('savepoint')
    .description("save a running job's state while it goes on")
    .argument('<name>', "the job's name")
    .argument('<folder>', 'a new folder', folder)
    .addOption(checkpointDir())
    .addOption(flink())
    .addHelpText('after', example('drey savepoint spend monday'))
    .action(async (name, path, options) => (await controls(options)).savepoint(name, path, options));

  program
    .command('stop')
    .description('stop a running job after a last checkpoint')
    .argument('<name>', "the job's name")
    .option('--savepoint <folder>', 'also save its state there', folder)
    .option('--drain', 'fire all event-time timers and windows first, and leave nothing to resume')
    .addOption(checkpointDir())
    .addOption(flink())
    .addHelpText('after', example('drey stop spend --savepoint monday'))
    .action(async (name, options) => (await controls(options)).stop(name, options));
}
