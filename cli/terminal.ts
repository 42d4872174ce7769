// Data goes to stdout and all else to stderr. Text from a savepoint or a file is shown, never obeyed.
import { styleText } from 'node:util';
import { DreyError, outputFailure } from '../core/errors.ts';

const CONTROLS = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Spells out control characters, in a way that is also valid inside a JSON string. */
export function harmless(text: string): string {
  return text.replace(
    CONTROLS,
    (control) => SHORT_ESCAPES[control] ?? `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function harmlessLines(text: string): string {
  return text.split('\n').map(harmless).join('\n');
}

export const shellQuoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

export function styled(
  style: Parameters<typeof styleText>[0],
  text: string,
  stream: NodeJS.WriteStream = process.stdout,
): string {
  return text && stream.isTTY && stream.hasColors() ? styleText(style, text, { stream }) : text;
}

// A reader such as `head` may leave early. The write that fails says so, and lost messages stop nothing.
process.stdout.on('error', () => {});
process.stderr.on('error', () => {});

/** Resolves once the text has gone, to whether anyone still reads. */
export function print(text: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error?: NodeJS.ErrnoException | null) => {
      if (!error || error.code === 'EPIPE') resolve(!error);
      else reject(outputFailure(error));
    });
  });
}

export function say(message: string): void {
  process.stderr.write(`${harmlessLines(message)}\n`);
}

export function reportError(error: unknown): void {
  const known = error instanceof DreyError ? error : undefined;
  const message = known?.message ?? `drey itself failed. Please report this.\n${(error as Error)?.stack ?? error}`;
  const { stderr } = process;
  stderr.write(`${styled('red', 'error:', stderr)} ${harmlessLines(message)}\n`);
  for (const hint of known?.hint?.split('\n') ?? []) {
    stderr.write(`${styled('cyan', 'hint:', stderr)} ${harmless(hint)}\n`);
  }
}

/** Runs `work` with a signal that Ctrl-C or SIGTERM aborts. A second one ends the process as usual. */
export async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const forget = () => process.off('SIGINT', stop).off('SIGTERM', stop);
  const stop = () => {
    forget();
    controller.abort();
  };
  process.on('SIGINT', stop).on('SIGTERM', stop);
  return work(controller.signal).finally(forget);
}
