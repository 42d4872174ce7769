import { DreyError, quoteAll, show } from '../../core/errors.ts';
import { chunkOf } from '../../core/savepoint/chunks.ts';
import type { RestoreOptions } from '../../core/savepoint/restore-plan.ts';
import { Savepoint } from '../../core/savepoint/savepoint.ts';
import { copyAny } from '../../core/schema/copy.ts';
import type { Clock } from '../../core/time.ts';
import { storage } from '../../formats/storage.ts';
import { JobDefinition } from '../api/job.ts';
import { bindParams } from '../api/params.ts';
import type { LogLine } from '../api/runtime-context.ts';
import { PortExchange } from '../exchange/exchange.ts';
import type { SourceSetup } from '../operators/source.ts';
import { Environments } from '../runtime/environments.ts';
import { invalidJob, type Node } from '../runtime/graph.ts';
import { Layout } from '../runtime/layout.ts';
import type { Emit, Operator, OperatorEnvironment, RunEnvironment } from '../runtime/operator.ts';
import { Pipeline } from '../runtime/pipeline.ts';
import { ManualSource } from './manual-source.ts';

export interface HarnessOptions extends RestoreOptions {
  readonly params?: Readonly<Record<string, unknown>>;
  /** A harness's snapshot, or a real savepoint, to start from. */
  readonly from?: Savepoint;
  /** Where the processing-time clock starts. The default is 0, or the time of the snapshot. */
  readonly now?: number | Date;
  /** The uids of sources that are really opened and read, under the harness's clock. */
  readonly realSources?: readonly string[];
}

/** The level backend waits for its disk, so it is only for tests that call `settle` after every step. */
type RigOptions = HarnessOptions & Pick<RunEnvironment, 'newLevel'>;

export interface Emitted<T = unknown> {
  readonly value: T;
  /** Absent where the record has none. */
  readonly timestamp?: number;
}

/** A job's real operators, between sources that a test feeds and sinks that only remember. */
export class Rig {
  readonly pipeline: Pipeline;
  readonly environments: Environments;
  readonly clock: Clock & { time: number };
  readonly logs: LogLine[] = [];
  readonly sources = new Map<string, ManualSource>();
  readonly outputs = new Map<string, Emitted[]>();
  readonly sideOutputs = new Map<string, Emitted[]>();

  private constructor(
    readonly job: JobDefinition,
    private readonly options: RigOptions,
  ) {
    const saved = options.from?.contents;
    this.clock = {
      time: Number(options.now ?? saved?.createdAt ?? 0),
      now: () => this.clock.time,
      after: () => () => {},
    };
    const { params } = bindParams(job, options.params ?? {});
    const { graph, files, variables } = job.plan(params);
    const run: RunEnvironment = {
      jobName: job.name,
      params,
      files,
      variables,
      worker: 0,
      attempt: 0,
      runId: '',
      clock: this.clock,
      storage,
      workFolder: '',
      rewindOutput: false,
      lateOutput: new Map(),
      log: { level: 'debug', write: (line) => this.logs.push(line) },
      keepChunk: (_, batch) => chunkOf(batch),
      newLevel: options.newLevel,
      wake() {},
      notice() {},
    };
    for (const { placement } of graph.nodes) placement.parallelism = 1;
    this.environments = new Environments(new Layout(graph, job.placement), run, saved, options);
    this.pipeline = new Pipeline(
      this.environments,
      new PortExchange([], this.environments.run.clock, () => {}),
      (node, environment) => this.create(node, environment),
    );
  }

  static async open(job: JobDefinition, options: RigOptions): Promise<Rig> {
    checkArguments(job, options);
    const rig = new Rig(job, options);
    try {
      await rig.pipeline.open();
      rig.run();
      return rig;
    } catch (error) {
      await rig.pipeline.close().catch(() => {}); // the first failure is the one to report
      throw error;
    }
  }

  /** Does all that can be done without waiting. Says whether there was anything. */
  run(): boolean {
    let worked = false;
    while (this.pipeline.step()) worked = true;
    return worked;
  }

  private create(node: Node, environment: OperatorEnvironment): Operator {
    if (node.role === 'source' && !this.options.realSources?.includes(node.uid!)) {
      const source = new ManualSource((node as Node & { setup: SourceSetup }).setup.eventTime, environment);
      this.sources.set(node.uid!, source);
      return source;
    }
    if (node.role === 'sink') return { inputs: [recorder(this.outputs, node.uid!)] };
    const { output } = environment;
    const side =
      (tag: string): Emit =>
      (value, timestamp) => {
        recorder(this.sideOutputs, tag)(value, timestamp);
        output.side(tag)(value, timestamp);
      };
    return node.create({ ...environment, output: { ...output, side } });
  }
}

/** Tests are often JavaScript, where nothing else notices a path or a missing await. */
function checkArguments(job: unknown, { from }: HarnessOptions): void {
  const found = (value: unknown) => (value instanceof Promise ? 'a promise' : show(value));
  if (!(job instanceof JobDefinition))
    throw invalidJob(
      `Cannot test ${found(job)}: it is not a job.`,
      'Pass what defineJob gives, or await loadJob(path).',
    );
  if (from !== undefined && !(from instanceof Savepoint)) {
    throw new DreyError('INVALID_OPTION', `The option "from" is ${found(from)}, not a savepoint.`, {
      hint: 'Pass await harness.snapshot(), or await openSavepoint(path).',
    });
  }
}

function recorder(lists: Map<string, Emitted[]>, name: string): Emit {
  const list = lists.get(name) ?? [];
  lists.set(name, list);
  return (value, timestamp) => list.push({ value: copyAny(value), ...(!Number.isNaN(timestamp) && { timestamp }) });
}

export function lookUp<T>(found: ReadonlyMap<string, T>, what: string, name: string): T {
  if (found.has(name)) return found.get(name)!;
  throw new DreyError('NOT_FOUND', `The job has no ${what} ${typeof name === 'string' ? `"${name}"` : show(name)}.`, {
    hint: `Name one of ${quoteAll(found.keys())}.`,
  });
}
