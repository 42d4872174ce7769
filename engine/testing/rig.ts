import { DreyError, quoteAll } from '../../core/errors.ts';
import type { RestoreOptions } from '../../core/savepoint/restore-plan.ts';
import type { Savepoint } from '../../core/savepoint/savepoint.ts';
import { copyAny } from '../../core/schema/copy.ts';
import { localStorage } from '../../formats/storage.ts';
import type { JobDefinition } from '../api/job.ts';
import { bindParams } from '../api/params.ts';
import type { LogLine } from '../api/runtime-context.ts';
import type { SourceSetup } from '../operators/source.ts';
import { environmentOf, restoresFor } from '../prepare.ts';
import type { Node } from '../runtime/graph.ts';
import type { Emit, Operator, OperatorEnvironment } from '../runtime/operator.ts';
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

export interface Emitted<T = unknown> {
  readonly value: T;
  /** Absent where the record has none. */
  readonly timestamp?: number;
}

/** A job's real operators, between sources that a test feeds and sinks that only remember. */
export class Rig {
  readonly pipeline: Pipeline;
  readonly clock: { time: number; now(): number };
  readonly logs: LogLine[] = [];
  readonly sources = new Map<string, ManualSource>();
  readonly outputs = new Map<string, Emitted[]>();
  readonly sideOutputs = new Map<string, Emitted[]>();

  private constructor(
    readonly job: JobDefinition,
    private readonly options: HarnessOptions,
  ) {
    const saved = options.from?.contents;
    const clock = (this.clock = { time: Number(options.now ?? saved?.createdAt ?? 0), now: () => this.clock.time });
    const { params } = bindParams(job, options.params ?? {});
    const plan = job.plan(params);
    const run = environmentOf(plan, {
      jobName: job.name,
      params,
      clock,
      storage: localStorage,
      workFolder: '',
      rewindOutput: false,
      log: { level: 'debug', write: (line) => this.logs.push(line) },
      wake() {},
      notice() {},
    });
    const restores = saved && restoresFor(plan.graph, saved, options, clock.time);
    this.pipeline = new Pipeline(plan.graph, run, restores, (node, environment) => this.create(node, environment));
  }

  static async open(job: JobDefinition, options: HarnessOptions): Promise<Rig> {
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
    while (this.pipeline.step(true)) worked = true;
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

function recorder(lists: Map<string, Emitted[]>, name: string): Emit {
  const list = lists.get(name) ?? [];
  lists.set(name, list);
  return (value, timestamp) => list.push({ value: copyAny(value), ...(!Number.isNaN(timestamp) && { timestamp }) });
}

export function lookUp<T>(found: ReadonlyMap<string, T>, what: string, name: string): T {
  if (found.has(name)) return found.get(name)!;
  throw new DreyError('NOT_FOUND', `The job has no ${what} "${name}".`, {
    hint: `Name one of ${quoteAll(found.keys())}.`,
  });
}
