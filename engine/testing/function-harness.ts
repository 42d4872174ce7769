import { z } from 'zod';
import { show } from '../../core/errors.ts';
import type { Source } from '../api/connectors.ts';
import type { Collector } from '../api/functions.ts';
import { defineJob, type Job } from '../api/job.ts';
import type { DataStream } from '../api/streams.ts';
import { invalidJob } from '../runtime/graph.ts';
import { Harness, timeOf } from './harness.ts';
import { type Emitted, type HarnessOptions, Rig } from './rig.ts';

/** Any function that an operator takes as an object. */
export interface TestableFunction<In, In2, Out> {
  processElement?(value: In, ctx: never, out: Collector<Out>): unknown;
  processElement1?(value: In, ctx: never, out: Collector<Out>): unknown;
  processElement2?(value: In2, ctx: never, out: Collector<Out>): unknown;
  processBroadcastElement?(value: In2, ctx: never, out: Collector<Out>): unknown;
  map?(value: In, ctx: never): Out;
  filter?(value: In & Out, ctx: never): unknown;
  flatMap?(value: In, ctx: never, out: Collector<Out>): unknown;
}

export interface FunctionOptions<In, In2> extends HarnessOptions {
  readonly keyBy?: (value: In) => unknown;
  /** For the second input of a keyed function that has two. The default is `keyBy`. */
  readonly keyBy2?: (value: In2) => unknown;
  /** Needed where the key is not a string. */
  readonly keySchema?: z.ZodType;
  /** The default is `'function'`. A real savepoint's state is found by it. */
  readonly uid?: string;
}

/** The watermark moves only when the test says so. A record's timestamp is the clock's time unless it is given. */
export class FunctionHarness<In, Out, In2 = never> extends Harness {
  push(record: In, timestamp?: number | Date): void {
    this.pushTo('input', record, timestamp);
  }

  /** To the second input, which may be a broadcast. */
  push2(record: In2, timestamp?: number | Date): void {
    this.pushTo('input2', record, timestamp);
  }

  watermark(time: number | Date): void {
    for (const uid of this.rig.sources.keys()) this.feed(uid, (input) => input.advance(timeOf(time, 'The watermark')));
  }

  /** All that has been emitted. */
  output(): Out[] {
    return this.emitted().map(({ value }) => value);
  }

  /** The same, with timestamps. */
  emitted(): Emitted<Out>[] {
    return [...this.rig.outputs.get('output')!] as Emitted<Out>[];
  }

  private pushTo(uid: string, record: unknown, timestamp: number | Date = this.now): void {
    this.feed(uid, (input) => input.pushAt(record, timeOf(timestamp, 'The timestamp')));
  }
}

const UNREAD: Source<never, number> = { position: z.int(), splits: () => [], open: () => ({ read: () => undefined }) };

/** Opens a piece of a job, such as a window. `build` gets two inputs, and gives the stream to watch. */
export async function testStream<In, Out = unknown, In2 = never>(
  build: (input: DataStream<In>, input2: DataStream<In2>, job: Job) => DataStream<Out>,
  options: HarnessOptions = {},
): Promise<FunctionHarness<In, Out, In2>> {
  const job = defineJob('test', (job) => {
    const input = <T>(uid: string) => job.source<T>(uid, UNREAD, { watermarks: { timestamp: () => 0 } });
    build(input('input'), input('input2'), job).sink('output', { write() {} });
  });
  return new FunctionHarness(await Rig.open(job, options));
}

/** Opens one function. Its methods say which kind it is, and `keyBy` whether it is keyed. */
export function testFunction<In, Out, In2 = never>(
  fn: TestableFunction<In, In2, Out>,
  options: FunctionOptions<NoInfer<In>, NoInfer<In2>> = {},
): Promise<FunctionHarness<In, Out, In2>> {
  const { keyBy, keyBy2 = keyBy, keySchema = z.string(), uid = 'function' } = options;
  // Which methods a stream has is settled only here, by the function, so the streams go untyped.
  type Untyped = Record<
    'keyBy' | 'connect' | 'broadcast' | 'process' | 'map' | 'filter' | 'flatMap',
    (...given: unknown[]) => Untyped
  >;
  const keyed = (input: Untyped, select: unknown) => (select ? input.keyBy(select, keySchema) : input);
  const build = (input: Untyped, input2: Untyped) => {
    const main = keyed(input, keyBy);
    if (fn?.processBroadcastElement) return main.connect(input2.broadcast()).process(uid, fn);
    if (fn?.processElement1) return main.connect(keyed(input2, keyBy2)).process(uid, fn);
    if (fn?.processElement) return main.process(uid, fn);
    const role = (['map', 'filter', 'flatMap'] as const).find((name) => fn?.[name]);
    if (role) return main[role](uid, fn);
    throw invalidJob(
      `The function to test is ${show(fn)}.`,
      'Pass an object with processElement or map. For anything else, use testStream.',
    );
  };
  return testStream(build as never, options);
}
