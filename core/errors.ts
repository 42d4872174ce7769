import { getSystemErrorMap, inspect } from 'node:util';

/** The kinds of failure, split by what the caller does next. */
export type ErrorCode =
  | 'INVALID_JOB' // change the job's code
  | 'INVALID_SCHEMA' // use a schema that can be stored
  | 'INVALID_OPTION' // change a parameter or an option
  | 'BAD_INPUT' // repair the input
  | 'BAD_VALUE' // a key, state value or record does not fit its schema
  | 'FUNCTION_FAILED' // the job's own code threw; see `cause`
  | 'RESTORE_REFUSED' // the savepoint does not fit the job
  | 'OUTPUT_CONFLICT' // the destination holds something else
  | 'NOT_FOUND'
  | 'DAMAGED_SAVEPOINT'
  | 'UNSUPPORTED_VERSION'
  | 'IO_FAILED'
  | 'OUTPUT_LOST' // standard output cannot be written
  | 'SQL_FAILED'
  | 'STOPPED'
  | 'ALREADY_RUNNING' // another process has the job's folder
  | 'NOT_RUNNING'
  | 'WORKER_FAILED' // a thread died or hung
  | 'OUT_OF_MEMORY';

/** An expected failure. The message says where and what was found; the hint says what to do next. */
export class DreyError extends Error {
  override readonly name = 'DreyError';
  readonly code: ErrorCode;
  readonly hint: string | undefined;

  constructor(code: ErrorCode, message: string, options: { hint?: string; cause?: unknown } = {}) {
    super(message, 'cause' in options ? { cause: options.cause } : undefined);
    this.code = code;
    this.hint = options.hint;
  }
}

/** A value as it appears in a message: on one line, and short. */
export function show(value: unknown): string {
  const text = inspect(value, {
    depth: 2,
    breakLength: Infinity,
    compact: true,
    maxStringLength: 80,
    maxArrayLength: 8,
  });
  return text.length > 160 ? `${text.slice(0, 159)}…` : text;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : show(error);
}

export function systemCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

const IO_HINTS: Record<string, string> = {
  ENOSPC: 'Free some space, or write to another disk.',
  EDQUOT: 'Free some space, or write to another disk.',
  ENOENT: 'Check the path.',
  EACCES: 'Check the permissions, or choose another path.',
};

/** Runs a file operation, at once or as a promise, and words its failure as "Cannot `action` `path`: reason". */
export function io<T>(action: string, path: string, operation: () => T): T {
  const fail = (error: unknown): never => {
    const [code, reason] = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0) ?? [];
    if (code === undefined) throw error;
    throw new DreyError(code === 'ENOENT' ? 'NOT_FOUND' : 'IO_FAILED', `Cannot ${action} ${path}: ${reason}.`, {
      hint: IO_HINTS[code] ?? 'Check the path and its disk.',
      cause: error,
    });
  };
  try {
    const result = operation();
    return result instanceof Promise ? (result.catch(fail) as T) : result;
  } catch (error) {
    return fail(error);
  }
}

export function quoteAll(names: Iterable<string>): string {
  return Array.from(names, (name) => `"${name}"`).join(', ') || 'none';
}

export function outputFailure(error: Error): DreyError {
  return new DreyError('OUTPUT_LOST', `Cannot write the output: ${error.message}.`, {
    hint: 'Check the disk or the program that it goes to.',
  });
}
