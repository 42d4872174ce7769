import type { JobDefinition } from '../api/job.ts';
import { Harness, timeOf } from './harness.ts';
import { type Emitted, type HarnessOptions, lookUp, Rig } from './rig.ts';

/** Sources and sinks are named by their uids. None of them is opened. */
export class JobHarness extends Harness {
  /** Timestamps and watermarks come from the records, by the source's own settings. */
  push(source: string, ...records: unknown[]): void {
    lookUp(this.rig.sources, 'source', source); // or push(record), with no uid, would do nothing
    for (const record of records) this.feed(source, (input) => input.push(record));
  }

  watermark(source: string, time: number | Date): void {
    this.feed(source, (input) => input.advance(timeOf(time, 'The watermark')));
  }

  /** The source holds time back no longer, until it has a record again. */
  idle(source: string): void {
    this.feed(source, (input) => (input.isIdle = true));
  }

  /** All that a sink has been given. */
  output<T = unknown>(sink: string): T[] {
    return this.emitted<T>(sink).map(({ value }) => value);
  }

  /** The same, with timestamps. */
  emitted<T = unknown>(sink: string): Emitted<T>[] {
    return [...lookUp(this.rig.outputs, 'sink', sink)] as Emitted<T>[];
  }
}

/** Opens a job with inputs and a clock that the test controls. */
export async function testJob(job: JobDefinition, options: HarnessOptions = {}): Promise<JobHarness> {
  return new JobHarness(await Rig.open(job, options));
}
