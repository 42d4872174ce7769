import type { z } from 'zod';
import { sourceNode } from '../operators/source.ts';
import { checkFunction, failureIn } from '../runtime/failure.ts';
import { checkName, Graph, invalidJob } from '../runtime/graph.ts';
import type { Source, SourceOptions } from './connectors.ts';
import { DataStream } from './streams.ts';

/** What a job's callback builds its streams from. */
export class Job<Params = unknown> {
  constructor(
    private readonly graph: Graph,
    readonly params: Params,
  ) {}

  source<T>(uid: string, source: Source<T>, options: SourceOptions<NoInfer<T>> = {}): DataStream<T> {
    checkName(uid, 'a uid', "job.source('uid', source)");
    return DataStream.from(this.graph, this.graph.add(sourceNode(uid, source, options)));
  }
}

export interface JobOptions<Params> {
  /** Checks the parameters when the job runs, and converts them from text. */
  readonly params?: z.ZodType<Params>;
}

/** A job, ready to be run or planned. A job file exports one as its default. */
export class JobDefinition {
  constructor(
    readonly name: string,
    readonly paramsSchema: z.ZodType | undefined,
    private readonly build: (job: Job<never>) => void,
  ) {}

  /** Runs the callback to find the job's operators. Nothing is read or written. */
  plan(params: unknown): Graph {
    const graph = new Graph();
    try {
      this.build(new Job(graph, params as never));
    } catch (error) {
      throw failureIn(`job "${this.name}"`, error);
    }
    if (graph.nodes.length === 0)
      throw invalidJob(`Job "${this.name}" has no source.`, "Begin with job.source('uid', source).");
    return graph;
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
  return new JobDefinition(name, options.params, build);
}
