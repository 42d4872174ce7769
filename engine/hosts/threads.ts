import { MessageChannel, type MessagePort, Worker as Thread } from 'node:worker_threads';
import { DreyError, messageOf, outputFailure, systemCode } from '../../core/errors.ts';
import { manifestSchema } from '../../formats/drey/manifest.ts';
import { bundleJob } from '../bundle-job.ts';
import { invalidJob } from '../runtime/graph.ts';
import type { HiredWorker, Host, WorkerEvents } from './host.ts';
import { connect, type ThreadCalls, type ThreadData, type ThreadEvents } from './wire.ts';

/** Node 20's default. Later ones have more, and then a thread that fills its heap may take the process with it. */
const YOUNG_MB = 48;

/** For a job in a file. Each worker is a thread that loads it, and none of the job's code runs on this one. */
export function threads(path: string, memoryLimit: number): Host<MessagePort> {
  let bundling: ReturnType<typeof bundleJob> | undefined; // once, so that a restart never picks up changed code
  const bundle = () => (bundling ??= bundleThroughSignal(path).finally(() => setImmediate(manifestSchema))); // while the threads load
  return {
    digest: async () => (await bundle()).digest,
    hire: (index, events) => hire(index, path, memoryLimit, async () => (await bundle()).code, events),
    link() {
      const { port1, port2 } = new MessageChannel();
      return [port1, port2];
    },
  };
}

/** Ctrl-C reaches the bundler's process too, and ends it. The job must still load, to stop in good order. */
async function bundleThroughSignal(path: string): ReturnType<typeof bundleJob> {
  try {
    return await bundleJob(path);
  } catch (error) {
    if (!/The service (was stopped|is no longer running)/.test(messageOf(error))) throw error;
    await (await import('esbuild')).stop();
    return bundleJob(path);
  }
}

function hire(
  index: number,
  path: string,
  memoryLimit: number,
  code: () => Promise<Uint8Array>,
  events: WorkerEvents,
): HiredWorker<MessagePort> {
  const unprinted = new Int32Array(new SharedArrayBuffer(4));
  const depthOf = (stream: NodeJS.WriteStream) => (stream.isTTY ? stream.getColorDepth() : undefined);
  const workerData: ThreadData = {
    path,
    unprinted,
    colorDepths: { stdout: depthOf(process.stdout), stderr: depthOf(process.stderr) },
  };
  const thread = new Thread(new URL('thread-main.js', import.meta.url), {
    workerData,
    // A thread inherits Node's flags, and with this one it would refuse to load a file.
    execArgv: process.execArgv.some((flag) => flag.startsWith('--input-type')) ? [] : undefined,
    stdin: index === 0,
    resourceLimits: { maxOldGenerationSizeMb: memoryLimit / 2 ** 20, maxYoungGenerationSizeMb: YOUNG_MB },
  });
  const own: Omit<ThreadEvents, keyof WorkerEvents> = {
    print(stream, data) {
      process[stream].write(data, (error) => {
        if (error && stream === 'stdout') events.failed(outputFailure(error));
        Atomics.sub(unprinted, 0, data.length);
        Atomics.notify(unprinted, 0);
      });
    },
    wantsStdin: () => void (thread.stdin && process.stdin.pipe(thread.stdin)),
  };
  const calls = connect<ThreadCalls>(thread, { ...events, ...own });
  const onExit = () => {
    const hint = 'Throw an error to fail the job, or send the process SIGTERM to stop it.';
    events.failed(invalidJob(`${path} called process.exit() before the job had ended.`, hint));
  };
  thread.on('exit', onExit).on('error', (error) => {
    const code = systemCode(error) === 'ERR_WORKER_OUT_OF_MEMORY' ? 'OUT_OF_MEMORY' : 'WORKER_FAILED';
    events.failed(
      new DreyError(code, `Worker ${index} died: ${messageOf(error)}.`, { hint: 'Start the job again.', cause: error }),
    );
  });
  const isGone = new Promise<void>((resolve) => thread.on('exit', () => resolve()));
  return {
    ...{ open: calls.open, run: calls.run, saveAhead: calls.saveAhead, checkpoint: calls.checkpoint },
    ...{ commit: calls.commit, metrics: calls.metrics },
    plan: async (...given) => calls.load(await code()).then(() => calls.plan(...given)),
    close: () => Promise.race([calls.close(), isGone]),
    async dismiss() {
      if (thread.stdin) process.stdin.unpipe(thread.stdin);
      await thread.off('exit', onExit).terminate();
    },
  };
}
