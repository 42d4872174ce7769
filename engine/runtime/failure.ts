import { isAbsolute, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DreyError, messageOf, show } from '../../core/errors.ts';
import { invalidJob } from './graph.ts';

const OWN_FOLDERS = ['core', 'formats', 'engine', 'cli'].map((name) =>
  fileURLToPath(new URL(`../../${name}/`, import.meta.url)),
);
const attributed = new WeakSet<object>();

/** The innermost place in the job's own code that an error passed through. */
export function userFrame(error: unknown): string | undefined {
  const stack = error instanceof Error ? (error.stack ?? '') : '';
  for (const [, location, position] of stack.matchAll(/^ +at (?:[^(\n]* \()?(?:async )?(.+?)(:\d+:\d+)\)?$/gm)) {
    const path = location!.startsWith('file:') ? fileURLToPath(location!) : location!;
    const isOwn = OWN_FOLDERS.some((folder) => path.startsWith(folder)) && !path.includes('.test.');
    if (!isAbsolute(path) || isOwn || path.includes('node_modules')) continue;
    const nearby = relative('.', path);
    return (nearby.startsWith('..') ? path : nearby) + position;
  }
  return undefined;
}

/**
 * Says in which operator, for which key and at which line of the job an error arose.
 * An error that has come up from a later operator has been through this already, and passes unchanged.
 */
export function failureIn(place: string, error: unknown, key?: unknown): DreyError {
  if (isAttributed(error)) return error;
  const known = error instanceof DreyError ? error : undefined;
  const frame = userFrame(error);
  const what =
    known?.message ?? (error instanceof Error ? `${error.name}: ${error.message}` : `it threw ${messageOf(error)}`);
  const failure = new DreyError(
    known?.code ?? 'FUNCTION_FAILED',
    `In ${place}${key === undefined ? '' : `, key ${show(key)}`}${what.replace(/^In |^/, (nested) => (nested ? ', ' : ': '))}${frame ? `\n    at ${frame}` : ''}`,
    {
      hint: known ? known.hint : "This came from the job's own code. Correct it, or catch the error there.",
      cause: error,
    },
  );
  attributed.add(failure);
  return failure;
}

export function isAttributed(error: unknown): error is DreyError {
  return attributed.has(error as object);
}

/** Runs a step of the job's own code that may be asynchronous. */
export async function guarded<T>(place: string, call: () => T): Promise<Awaited<T>> {
  try {
    return await call();
  } catch (error) {
    throw failureIn(place, error);
  }
}

export function isPromise(value: unknown): value is PromiseLike<unknown> {
  return value instanceof Promise || typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

function notAwaited(name: string, result?: PromiseLike<unknown>): DreyError {
  result?.then(undefined, () => {}); // its own failure would hide this one
  return invalidJob(
    `${name} returns a promise, which nothing awaits.`,
    'Make it synchronous. Asynchronous work belongs in open(), in a sink, or in mapAsync().',
  );
}

export function refusePromise(result: unknown, name: string): void {
  if (isPromise(result)) throw notAwaited(name, result);
}

/** Refuses, while the job is being defined, what is no function or is an `async` one. */
export function checkFunction(value: unknown, name: string): void {
  if (typeof value !== 'function') throw invalidJob(`${name} is ${show(value)}.`, 'Pass a function.');
  if (value.constructor.name.startsWith('Async')) throw notAwaited(name);
}
