import { text } from 'node:stream/consumers';
import type { SqlOptions } from '../core/sql/session.ts';
import { formatCount } from '../core/units.ts';
import { openSavepoint } from '../formats/open.ts';
import { ProgressLine } from './progress.ts';
import { ROW_FORMATS } from './row-formats.ts';
import { interruptible, print } from './terminal.ts';

export async function sql(
  path: string,
  query: string | undefined,
  options: SqlOptions & { format: keyof typeof ROW_FORMATS },
): Promise<void> {
  const savepoint = await openSavepoint(path, options);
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
        if (!(await print(format.rows(batch)))) return;
      }
      line.clear();
      await print(format.end());
    });
  } finally {
    line.clear();
    await savepoint.close();
  }
}
