import { text } from 'node:stream/consumers';
import type { SqlOptions } from '../core/sql/session.ts';
import { formatCount } from '../core/units.ts';
import { openSavepoint } from '../formats/open.ts';
import { ProgressLine } from './progress.ts';
import { ROW_FORMATS } from './row-formats.ts';
import { harmlessLines, interruptible, print } from './terminal.ts';

/** A terminal is shown control characters; another program gets the data as it is. A table has none. */
const forOutput = (text: string, format: string) =>
  process.stdout.isTTY && format !== 'table' ? harmlessLines(text) : text;

export async function sql(
  path: string,
  query: string | undefined,
  { attach = {}, ...options }: SqlOptions & { format: keyof typeof ROW_FORMATS; attach?: Record<string, string> },
): Promise<void> {
  const others = await Promise.all(
    Object.entries(attach).map(async ([name, other]) => [name, await openSavepoint(other)]),
  );
  const savepoint = await openSavepoint(path, { ...options, attach: Object.fromEntries(others) });
  const statement = query ?? (await text(process.stdin));
  const line = new ProgressLine();
  const onProgress = (read: number, total: number) =>
    line.update(() => `Reading: ${formatCount(read)} of ${formatCount(total)} rows`);
  try {
    await interruptible(async (signal) => {
      const { columns, batches } = await savepoint.stream(statement, { signal, onProgress });
      const format = ROW_FORMATS[options.format](columns);
      for await (const batch of batches) {
        line.clear();
        if (!(await print(forOutput(format.rows(batch), options.format)))) return;
      }
      line.clear();
      await print(forOutput(format.end(), options.format));
    });
  } finally {
    line.clear();
    await savepoint.close();
  }
}
