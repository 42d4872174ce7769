import type { z } from 'zod';
import { checkPath } from '../connectors/options.ts';
import { sourceNode } from '../operators/source.ts';
import { checkFunction, failureIn } from '../runtime/failure.ts';
import { checkName, checkOptions, Graph, invalidJob } from '../runtime/graph.ts';
import { checkPlacement, type Placement } from '../runtime/layout.ts';
import { cachedFile, frozen, Resources } from '../runtime/resources.ts';
import { broadcastWaits } from '../runtime/sources.ts';
import type { Source, SourceOptions } from './connectors.ts';
import type { BroadcastVariable, CachedFile } from './runtime-context.ts';
import { DataStream } from './streams.ts';

/** What a job's callback has asked for. */
export class Plan {
  readonly graph = new Graph();
  readonly files = new Resources<CachedFile>('cached file', "job.cacheFile('name', path)");
  readonly variables = new Resources<unknown>('broadcast variable', "job.broadcastVariable('name', () => value)");
}

/** What a job's callback builds its streams from. */
export class Job<Params = unknown> {
  constructor(
    private readonly plan: Plan,
    readonly params: Params,
  ) {}

  source<T>(uid: string, source: Source<T>, options: SourceOptions<NoInfer<T>> = {}): DataStream<T> {
    checkName(uid, 'a uid', "job.source('uid', source)");
    const { graph } = this.plan;
    return DataStream.from(graph, graph.add(sourceNode(uid, source, options)));
  }

  /** Reads a file when the job starts. Functions get it from `runtime.cachedFile(name)`. */
  cacheFile(name: string, path: string | undefined): void {
    checkName(name, "a cached file's name", "job.cacheFile('name', path)");
    this.plan.files.register(name, () => cachedFile(checkPath(path, 'cacheFile')));
  }

  /** Loads a value when the job starts, and freezes it. Functions get it from `runtime.broadcastVariable(...)`. */
  broadcastVariable<T>(name: string, load: () => T): BroadcastVariable<Awaited<T>> {
    checkName(name, "a broadcast variable's name", "job.broadcastVariable('name', () => value)");
    this.plan.variables.register(name, () => frozen(typeof load === 'function' ? load : () => load));
    return { name };
  }
}

export interface JobOptions<Params> {
  /** Checks the parameters when the job runs, and converts them from text. */
  readonly params?: z.ZodType<Params>;
  /** For a run that names none. The default is 1. */
  readonly parallelism?: number;
  /** For the operators that set none. The default is what was saved, or else 128. */
  readonly maxParallelism?: number;
}

/** A job, ready to be run or planned. A job file exports one as its default. */
export class JobDefinition {
  constructor(
    readonly name: string,
    readonly paramsSchema: z.ZodType | undefined,
    readonly placement: Placement,
    readonly build: (job: Job<never>) => void,
  ) {}

  /** Runs the callback to find the job's operators. Nothing is read or written. */
  plan(params: unknown): Plan {
    const plan = new Plan();
    try {
      this.build(new Job(plan, params as never));
    } catch (error) {
      throw failureIn(`job "${this.name}"`, error);
    }
    if (plan.graph.nodes.length === 0) {
      throw invalidJob(`Job "${this.name}" has no source.`, "Begin with job.source('uid', source).");
    }
    broadcastWaits(plan.graph);
    return plan;
  }
}

/** Without a schema, parameters are text or undefined. */
export function defineJob(
  name: string,
  build: (job: Job<Readonly<Record<string, string | undefined>>>) => void,
): JobDefinition;
export function defineJob<Params>(
  name: string,
  options: JobOptions<Params>,
  build: (job: Job<Params>) => void,
): JobDefinition;
export function defineJob(
  name: string,
  second: JobOptions<unknown> | ((job: Job<never>) => void),
  third?: (job: Job<never>) => void,
): JobDefinition {
  const [options, build] = typeof second === 'function' ? [{}, second] : [second, third!];
  checkName(name, "a job's name", "defineJob('name', (job) => { ... })");
  checkFunction(build, `The callback of job "${name}"`);
  const { params, ...placement } = options as JobOptions<unknown>;
  checkOptions(`Job "${name}"`, options, ['params', 'parallelism', 'maxParallelism']);
  return new JobDefinition(name, params, checkPlacement(`job "${name}"`, placement), build);
}
