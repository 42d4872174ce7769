// Where a worker thread begins.
import { setImmediate } from 'node:timers/promises';
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import type { Port } from '../exchange/exchange.ts';
import { importJob } from '../load-job.ts';
import { failureIn } from '../runtime/failure.ts';
import { invalidJob } from '../runtime/graph.ts';
import { REAL_WORLD } from './real-world.ts';
import { connect, EVENT_NAMES, type Stream, type ThreadCalls, type ThreadData, type ThreadEvents } from './wire.ts';
import { Worker } from './worker.ts';

/** Beyond this, printing waits, as it would for a full pipe. */
const MOST_UNPRINTED = 1 << 20;

const { path, unprinted, colorDepths } = workerData as ThreadData;
const main = parentPort!;
let worker: Worker | undefined;

const calls: ThreadCalls = {
  load: async (code) => void (worker = new Worker(await unlessStalled(importJob(path, code)), REAL_WORLD, events)),
  plan: (params, parallelism) => worker!.plan(params, parallelism),
  open: (assignment, ports) =>
    unlessStalled(
      worker!.open(
        assignment,
        ports.map((port) => port && toPort(port)),
      ),
    ),
  run: (ending) => worker!.run(ending),
  saveAhead: (effort) => worker!.saveAhead(effort),
  // What the job has printed is part of what a checkpoint vouches for.
  checkpoint: (request) => worker!.checkpoint(request).finally(() => waitUntilPrinted(0)),
  commit: () => worker!.commit(),
  metrics: () => worker!.metrics(),
  async close() {
    await unlessStalled(worker?.close());
    await setImmediate(); // lets an error from the job's last step arrive
    waitUntilPrinted(0);
  },
};
const events = connect<ThreadEvents>(main, calls, EVENT_NAMES);

const onStray = (error: unknown) =>
  events.failed(failureIn(`a callback or promise of ${path} that nothing awaits`, error));
process.on('uncaughtException', onStray).on('unhandledRejection', onStray);

/** While the job's code is all that this thread waits for, Node can tell if it will never settle. */
function unlessStalled<T>(work: T): Promise<Awaited<T>> {
  let onStall!: () => void;
  const stalled = new Promise<never>((_, reject) => {
    const hint = 'Check the promises that it awaits, or returns from open(), write(), flush() and close().';
    onStall = () => reject(invalidJob(`${path} waits for a promise that nothing is left to settle.`, hint));
  });
  process.on('beforeExit', onStall);
  main.unref();
  return Promise.race([work, stalled]).finally(() => {
    process.off('beforeExit', onStall);
    main.ref();
  });
}

function toPort(port: MessagePort): Port {
  return {
    post: (mail, transfer) => port.postMessage(mail, transfer),
    listen: (onMail) => port.on('message', onMail).unref(),
    poll: () => receiveMessageOnPort(port)?.message,
  };
}

function waitUntilPrinted(most: number): void {
  for (let count: number; (count = Atomics.load(unprinted, 0)) > most; ) Atomics.wait(unprinted, 0, count);
}

// Node's own way of writing would queue without limit, and lose its order with the log.
// The streams themselves must stay: Node calls a private method of theirs when the main thread begins to read.
for (const name of ['stdout', 'stderr'] satisfies Stream[]) {
  const depth = colorDepths[name];
  Object.assign(process[name], depth && { isTTY: true, getColorDepth: () => depth }, {
    _writev: null,
    _write(given: string | Buffer, encoding: BufferEncoding, done: () => void) {
      const data =
        typeof given === 'string' && encoding === 'utf8'
          ? given
          : new Uint8Array(Buffer.from(given as string, encoding));
      Atomics.add(unprinted, 0, data.length);
      events.print(name, data);
      waitUntilPrinted(MOST_UNPRINTED);
      done();
    },
  });
}

// The main thread reads standard input only if the job does.
const { get: stdin } = Object.getOwnPropertyDescriptor(process, 'stdin')!;
Object.defineProperty(process, 'stdin', {
  configurable: true,
  get() {
    events.wantsStdin();
    return Object.defineProperty(process, 'stdin', { value: stdin!.call(process) }).stdin;
  },
});
