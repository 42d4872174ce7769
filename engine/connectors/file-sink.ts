// A part is named   part-EPOCH-SUBTASK-LINEAGE.ndjson   and has a dot in front until it is committed.
// So the names alone show whose output a folder holds, and which of it is later than a savepoint.
import { basename, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { DreyError, quoteAll } from '../../core/errors.ts';
import { jsonText } from '../../formats/json-text.ts';
import type { FileWriter } from '../../formats/storage.ts';
import type { TransactionContext, TransactionWriter, TwoPhaseSink } from '../api/connectors.ts';
import { checkPath } from './file-source.ts';

const Pending = z.object({ path: z.string() });
type Pending = z.infer<typeof Pending>;

const PART = /^(\.?)part-(\d+)-\d+-([\da-f]+)\.ndjson$/;
const BUFFER_LENGTH = 64 << 10;

const hidden = (path: string) => join(dirname(path), `.${basename(path)}`);

/** Writes records as NDJSON files in a folder. They appear when the job ends or saves its state, exactly once. */
export function fileSink(folder: string | undefined): TwoPhaseSink<unknown, Pending> {
  return {
    pending: Pending,
    destination: folder && resolve(folder),
    async open(context) {
      const path = resolve(checkPath(folder, 'fileSink'));
      await context.storage.makeFolder(path);
      await claimFolder(path, context);
      return new PartWriter(path, context);
    },
    async commit(pending, { storage, isRepeat }) {
      for (const { path } of pending) {
        if (!PART.test(basename(path)))
          throw new DreyError('DAMAGED_SAVEPOINT', `${path} is not a name that a file sink writes.`, {
            hint: 'Use an earlier savepoint.',
          });
        try {
          await storage.rename(hidden(path), path);
          await storage.syncFolder(dirname(path));
        } catch (error) {
          // After a restore, a part that is no longer hidden was committed before.
          if (!(isRepeat && error instanceof DreyError && error.code === 'NOT_FOUND')) throw error;
        }
      }
    },
  };
}

/** Refuses a folder that is not this sink's to continue, and removes what an earlier attempt left uncommitted. */
async function claimFolder(folder: string, { storage, lineage, epoch, rewind }: TransactionContext): Promise<void> {
  const files = (await storage.list(folder))!.sort().map((name) => {
    const [, dot, partEpoch, partLineage] = PART.exec(name) ?? [];
    return { name, isOwn: partLineage === lineage, isHidden: dot === '.', isLater: Number(partEpoch) > epoch };
  });
  const some = (found: typeof files) =>
    `${quoteAll(found.slice(0, 3).map(({ name }) => name))}${found.length > 3 ? ` and ${found.length - 3} more` : ''}`;
  const foreign = files.filter(({ name, isOwn }) => !isOwn && /^[^.].*\.ndjson$/.test(name));
  if (foreign.length > 0) {
    throw new DreyError('OUTPUT_CONFLICT', `${folder} holds the output of another run: ${some(foreign)}.`, {
      hint: 'Choose a new folder or empty this one. To continue that run, start from its savepoint with --from.',
    });
  }
  const later = files.filter(({ isOwn, isHidden, isLater }) => isOwn && !isHidden && isLater);
  if (later.length > 0 && !rewind) {
    throw new DreyError(
      'OUTPUT_CONFLICT',
      `${folder} holds output from after this savepoint, which would be written twice: ${some(later)}.`,
      {
        hint: 'Start from the latest savepoint, or pass --rewind-output to remove that output.',
      },
    );
  }
  for (const { name, isOwn, isLater } of files) if (isOwn && isLater) await storage.remove(join(folder, name));
}

class PartWriter implements TransactionWriter<unknown, Pending> {
  private epoch: number;
  private file: FileWriter | undefined;
  private buffer = '';

  constructor(
    private readonly folder: string,
    private readonly context: TransactionContext,
  ) {
    this.epoch = context.epoch + 1;
  }

  write(value: unknown): void {
    this.buffer += `${jsonText(value)}\n`;
    if (this.buffer.length >= BUFFER_LENGTH) this.flush();
  }

  async prepare(): Promise<Pending[]> {
    if (this.buffer !== '') this.flush();
    const { file, path } = this;
    this.file = undefined;
    this.epoch++;
    if (!file) return [];
    await file.close();
    await this.context.storage.syncFolder(this.folder);
    return [{ path }];
  }

  async close(): Promise<void> {
    await this.file?.close().finally(() => this.context.storage.remove(hidden(this.path)));
  }

  private get path(): string {
    const { runtime, lineage } = this.context;
    return join(this.folder, `part-${String(this.epoch).padStart(8, '0')}-${runtime.subtaskIndex}-${lineage}.ndjson`);
  }

  private flush(): void {
    this.file ??= this.context.storage.create(hidden(this.path));
    this.file.write(this.buffer);
    this.buffer = '';
  }
}
