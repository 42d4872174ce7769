// The workload `keyed` at a fixed rate. Each output is timed from when its record was due at the source, so a pause
// counts against every record that it holds up. Each of the sink's subtasks prints its delays as JSON: [ms, how many][].
import { setTimeout as sleep } from 'node:timers/promises';
import { defineJob, generatorSource, type Sink, type Source, z } from 'drey';
import { EVENTS_PER_TICK, eventOf, fmix32, WATERMARKS } from './events.ts';
import { WORKLOADS } from './workloads.ts';

const params = z.object({ rate: z.number(), seconds: z.number().default(25), splits: z.int().default(1) });

const [START_MS, WARM_UP_MS] = [1000, 3000];
const [BUCKETS_PER_MS, LONGEST_MS] = [20, 60_000];

/** Milliseconds since the first record was due. It is counted from the process's start, on which all threads agree. */
const origin = performance.now() - 1000 * process.uptime() + START_MS;
const now = () => performance.now() - origin;

/** The generator's own `ratePerSecond` forgives a long pause, which would hide it. */
function paced<T, Position extends { next: number }>(source: Source<T, Position>, perMs: number): Source<T, Position> {
  return {
    ...source,
    async open(split, position, context) {
      const reader = await source.open(split, position, context);
      let next = position?.next ?? 0;
      const due = () => Math.floor(now() * perMs) - next;
      return {
        async read(limit) {
          while (due() < 1) await sleep(1);
          const batch = await reader.read(Math.min(limit, due()));
          if (batch) next = batch.position.next;
          return batch;
        },
      };
    },
  };
}

/** It is given the time at which each record was due. */
function delaySink(): Sink<number> {
  const counts = new Uint32Array(BUCKETS_PER_MS * LONGEST_MS + 1);
  return {
    write(dueAt) {
      if (dueAt >= WARM_UP_MS) counts[Math.ceil(BUCKETS_PER_MS * Math.min(now() - dueAt, LONGEST_MS))]!++;
    },
    close() {
      const delays: [number, number][] = [];
      for (const [bucket, count] of counts.entries()) if (count > 0) delays.push([bucket / BUCKETS_PER_MS, count]);
      console.log(JSON.stringify(delays));
    },
  };
}

export default defineJob('latency', { params }, (job) => {
  const { rate, seconds, splits } = job.params;
  const perMs = rate / 1000;
  // Every split counts all events, so that its position tells the time.
  const generate = (i: number, split: number) => {
    const hash = fmix32(i);
    const key = (hash >>> 0) % 100_000;
    return key % splits === split ? eventOf(`u${key}`, hash, i) : undefined;
  };
  const source = generatorSource({ count: Math.round(rate * seconds), splits, generate });
  WORKLOADS.keyed(job.source('events', paced(source, perMs), WATERMARKS), job)
    // Records that share a timestamp count as due with the first of them.
    .map('due', { map: (_, ctx) => (ctx.timestamp! * EVENTS_PER_TICK) / perMs })
    .sink('sink', delaySink());
});
