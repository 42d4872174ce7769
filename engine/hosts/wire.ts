// Calls between the main thread and a worker thread.
import { MessagePort } from 'node:worker_threads';
import { createBirpc } from 'birpc';
import { DreyError, type ErrorCode } from '../../core/errors.ts';
import type { WorkerCalls, WorkerEvents } from './host.ts';

/** What a worker thread is started with. */
export interface ThreadData {
  readonly path: string;
  /** One number: how much it has printed that the main thread has not passed on. */
  readonly unprinted: Int32Array;
  readonly colorDepths: Readonly<Record<Stream, number | undefined>>;
}

export type Stream = 'stdout' | 'stderr';

export interface ThreadCalls extends WorkerCalls<MessagePort> {
  load(code: Uint8Array): Promise<void>;
}

export interface ThreadEvents extends WorkerEvents {
  print(stream: Stream, data: string | Uint8Array): void;
  wantsStdin(): void;
}

export const EVENT_NAMES = [
  'restored',
  'status',
  'finished',
  'failed',
  'log',
  'notice',
  'print',
  'wantsStdin',
] as const;

interface Endpoint {
  postMessage(message: unknown, transfer: MessagePort[]): void;
  on(event: 'message', listener: (message: unknown) => void): unknown;
}

/** The parts of the library's messages that need help to cross: the method, its arguments, and an error. */
interface Message {
  readonly m?: string;
  readonly a?: unknown[];
  readonly e?: unknown;
}

export function connect<Remote extends object>(
  endpoint: Endpoint,
  local: object,
  eventNames: readonly (keyof Remote)[] = [],
) {
  const withErrors = (convert: (error: never) => unknown) => (message: Message) => {
    if (message.m === 'failed') return { ...message, a: [convert(message.a![0] as never)] };
    return message.e === undefined ? message : { ...message, e: convert(message.e as never) };
  };
  const portsIn = ({ m, a }: Message) =>
    m === 'open' ? (a![1] as unknown[]).filter((link) => link instanceof MessagePort) : [];
  return createBirpc<Remote, object>(local, {
    post: (message) => endpoint.postMessage(message, portsIn(message)),
    on: (listener) => endpoint.on('message', listener),
    serialize: withErrors(toPlainError),
    deserialize: withErrors(fromPlainError),
    eventNames: [...eventNames],
    bind: 'functions',
    timeout: -1,
  });
}

export interface PlainError {
  readonly code?: ErrorCode;
  readonly hint?: string;
  readonly message: string;
  readonly stack?: string;
}

export function toPlainError(error: unknown): PlainError {
  if (error instanceof DreyError) return { code: error.code, message: error.message, hint: error.hint };
  return { message: String((error as Error)?.message ?? error), stack: (error as Error)?.stack };
}

export function fromPlainError({ code, message, hint, stack }: PlainError): Error {
  return code ? new DreyError(code, message, { hint }) : Object.assign(new Error(message), { stack });
}
