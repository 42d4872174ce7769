// Makes the requests, so that another thread can block until they are answered, and need not load the SDK.

import { createRequire } from 'node:module';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { workerData } from 'node:worker_threads';
import type * as Sdk from '@aws-sdk/client-s3';
import { backOff } from '../../core/time.ts';
import { ENDED, type Output, REPLIES, type Reply, type Request, RUNNING, STATE, type ThreadData } from './wire.ts';

const { port, signals } = workerData as ThreadData;
const { env } = process;

const ATTEMPTS = Number(env.AWS_MAX_ATTEMPTS) || 6;
const SILENCE_MS = 1000 * (Number(env.DREY_S3_TIMEOUT_SECONDS) || 20);
const [FIRST_DELAY_MS, LONGEST_DELAY_MS] = [200, 20_000];
/** An upload shows no progress, so it is given the time that it would take at this rate. */
const SLOWEST_BYTES_PER_MS = 100;
const MOST_REQUESTS = 32;
const SLOW_COMMANDS = ['CopyObject', 'UploadPartCopy', 'CompleteMultipartUpload'];
const PASSING =
  /^(RequestTimeout|RequestTimeTooSkewed|ConditionalRequestConflict|InternalError|SlowDown|ExpiredToken)$/;
const OF_THE_NETWORK = /^(E[A-Z]+|EAI_AGAIN|TimeoutError)$/;

let connection: { sdk: typeof Sdk; client: Sdk.S3Client } | undefined;

function connect() {
  const sdk: typeof Sdk = createRequire(import.meta.url)('@aws-sdk/client-s3');
  const hasEndpoint = Boolean(env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL);
  const client = new sdk.S3Client({
    forcePathStyle: env.DREY_S3_PATH_STYLE ? env.DREY_S3_PATH_STYLE === 'true' : hasEndpoint,
    followRegionRedirects: true,
    maxAttempts: 1, // the SDK would not try again when a body breaks off
    requestChecksumCalculation: 'WHEN_REQUIRED', // the signature covers each body's SHA-256
    responseChecksumValidation: 'WHEN_REQUIRED',
  });
  return { sdk, client };
}

async function attempt({ command, input, mostBytes = Infinity }: Request): Promise<Output> {
  const { sdk, client } = (connection ??= connect());
  const patience =
    SILENCE_MS * (SLOW_COMMANDS.includes(command) ? 10 : 1) + (input.Body?.length ?? 0) / SLOWEST_BYTES_PER_MS;
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), patience);
  try {
    const request = new sdk[`${command as 'GetObject'}Command`](input as never);
    const { Body, ...output } = await client.send(request, { abortSignal: stop.signal });
    const body = Body as Readable | undefined;
    if (!body) return output;
    if (output.ContentLength! > mostBytes) return body.destroy() && output;
    const bytes = Buffer.allocUnsafeSlow(output.ContentLength!);
    let filled = 0;
    for await (const piece of body) {
      filled += piece.copy(bytes, filled);
      timer.refresh();
    }
    if (filled < bytes.length) throw Object.assign(new Error(), { code: 'ECONNRESET' });
    return { ...output, Body: bytes };
  } catch (error) {
    throw stop.signal.aborted ? { code: 'ETIMEDOUT' } : error;
  } finally {
    clearTimeout(timer);
  }
}

async function answer(request: Request): Promise<Reply> {
  for (let attempts = 1; ; attempts++) {
    try {
      return { id: request.id, output: await attempt(request) };
    } catch (thrown) {
      const error = thrown as Partial<Sdk.S3ServiceException> & { code?: string };
      const status = error.$metadata?.httpStatusCode;
      const name = error.message === 'Region is missing' ? 'NoRegion' : String(error.code ?? error.name);
      const mayPass = status! >= 500 || status === 429 || PASSING.test(name) || OF_THE_NETWORK.test(name);
      if (!mayPass || status === 501 || attempts >= ATTEMPTS)
        return { id: request.id, failure: { name, status, attempts } };
      await sleep(backOff(attempts, FIRST_DELAY_MS, LONGEST_DELAY_MS) * (0.5 + Math.random() / 2));
    }
  }
}

function signal(): void {
  Atomics.add(signals, REPLIES, 1);
  Atomics.notify(signals, REPLIES);
}

const waiting: Request[] = [];
let underWay = 0;

async function work(): Promise<void> {
  underWay++;
  for (let request = waiting.shift(); request; request = waiting.shift()) {
    const reply = await answer(request);
    port.postMessage(reply, reply.output?.Body && [reply.output.Body.buffer as ArrayBuffer]);
    signal();
  }
  underWay--;
}

port.on('message', (request: Request) => {
  waiting.push(request);
  if (underWay < MOST_REQUESTS) void work();
});
process.on('exit', () => {
  Atomics.store(signals, STATE, ENDED);
  signal();
});
Atomics.store(signals, STATE, RUNNING);
