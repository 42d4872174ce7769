// A part is named   part-EPOCH-SUBTASK-LINEAGE-RUN.ndjson   and has a dot in front until it is committed.
// So the names alone show whose output a folder holds, which of it is later than a savepoint, and whether a run from
// an earlier savepoint has written an epoch anew.
import { randomBytes } from 'node:crypto';
import { basename, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { DreyError, quoteAll } from '../../core/errors.ts';
import { jsonLine } from '../../formats/records/json-line.ts';
import type { FileWriter, Storage } from '../../formats/storage.ts';
import type { TransactionContext, TransactionWriter, TwoPhaseSink } from '../api/connectors.ts';
import { checkPath } from './options.ts';

const Pending = z.object({ path: z.string() });
type Pending = z.infer<typeof Pending>;

const PART = /^(\.?)part-(\d+)-(\d+)-([\da-f]+)-([\da-f]+)\.ndjson$/;
const BUFFER_LENGTH = 64 << 10;

const hidden = (path: string) => join(dirname(path), `.${basename(path)}`);

function parseName(name: string) {
  const [, dot, epoch, subtask, lineage, run] = PART.exec(name) ?? [];
  return { name, isHidden: dot === '.', epoch: Number(epoch), subtask, lineage, run };
}

async function listParts(storage: Storage, folder: string) {
  return ((await storage.list(folder)) ?? []).sort().map(parseName);
}

/** Writes records as NDJSON files in a folder. They appear when the job ends or saves its state, exactly once. */
export function fileSink(folder: string | undefined): TwoPhaseSink<unknown, Pending> {
  const checkedFolder = () => resolve(checkPath(folder, 'fileSink'));
  return {
    pending: Pending,
    destination: typeof folder === 'string' && folder !== '' ? resolve(folder) : undefined,
    async open(context) {
      const path = checkedFolder();
      await context.storage.makeFolder(path);
      await claimFolder(path, context);
      return new PartWriter(path, context);
    },
    async commit(pending, { storage, isRepeat }) {
      for (const { path } of pending) {
        await (isRepeat ? finishCommit(storage, path, checkedFolder()) : reveal(storage, path));
      }
    },
  };
}

async function reveal(storage: Storage, path: string): Promise<void> {
  await storage.rename(hidden(path), path);
  await storage.syncFolder(dirname(path));
}

/** Commits a restored part if it is still hidden. One that is gone was committed, and taken away by its reader. */
async function finishCommit(storage: Storage, savedPath: string, folder: string): Promise<void> {
  const part = parseName(basename(savedPath));
  if (part.lineage === undefined) {
    throw new DreyError('DAMAGED_SAVEPOINT', `${savedPath} is not a name that a file sink writes.`, {
      hint: 'Use an earlier savepoint.',
    });
  }
  const rewritten = (await listParts(storage, folder)).filter(
    ({ lineage, epoch, subtask, run }) =>
      lineage === part.lineage && epoch === part.epoch && subtask === part.subtask && run !== part.run,
  );
  if (rewritten.length > 0) {
    const problem = `${folder} was rewound past this savepoint, and its "${part.name}" was written anew`;
    throw conflict(problem, rewritten, 'Start from the savepoint of the run that did that, or choose a new folder.');
  }
  // The folder may have been moved or copied since, with the part still hidden in it.
  for (const place of new Set([dirname(savedPath), folder])) {
    if ((await storage.list(place))?.includes(`.${part.name}`)) await reveal(storage, join(place, part.name));
  }
}

/** Refuses a folder that is not this sink's to continue, and removes what an earlier attempt left uncommitted. */
async function claimFolder(folder: string, { storage, lineage, epoch, rewind }: TransactionContext): Promise<void> {
  const files = await listParts(storage, folder);
  const foreign = files.filter((file) => file.lineage !== lineage && /^[^.].*\.ndjson$/.test(file.name));
  if (foreign.length > 0) {
    const hint = 'Choose a new folder or empty this one. To continue that run, start from its savepoint with --from.';
    throw conflict(`${folder} holds the output of another run`, foreign, hint);
  }
  const later = files.filter((file) => file.lineage === lineage && file.epoch > epoch);
  const visible = later.filter(({ isHidden }) => !isHidden);
  if (visible.length > 0 && !rewind) {
    const hint = 'Start from the latest savepoint, or pass --rewind-output to remove that output.';
    throw conflict(`${folder} holds output from after this savepoint, which would be written twice`, visible, hint);
  }
  for (const { name } of later) await storage.remove(join(folder, name));
  if (later.length > 0) await storage.syncFolder(folder);
}

function conflict(problem: string, files: readonly { name: string }[], hint: string): DreyError {
  const first = quoteAll(files.slice(0, 3).map(({ name }) => name));
  const more = files.length > 3 ? ` and ${files.length - 3} more` : '';
  return new DreyError('OUTPUT_CONFLICT', `${problem}: ${first}${more}.`, { hint });
}

class PartWriter implements TransactionWriter<unknown, Pending> {
  private readonly run = randomBytes(3).toString('hex');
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
    this.buffer += jsonLine(value);
    if (this.buffer.length >= BUFFER_LENGTH) this.flush();
  }

  async prepare(): Promise<Pending[]> {
    if (this.buffer !== '') this.flush();
    const { file, path } = this;
    this.file = undefined;
    this.epoch++;
    if (!file) return [];
    try {
      await file.close();
      await this.context.storage.syncFolder(this.folder);
    } catch (error) {
      await this.context.storage.remove(hidden(path));
      throw error;
    }
    return [{ path }];
  }

  async close(): Promise<void> {
    await this.file?.close().finally(() => this.context.storage.remove(hidden(this.path)));
  }

  private get path(): string {
    const { runtime, lineage } = this.context;
    const epoch = String(this.epoch).padStart(8, '0');
    return join(this.folder, `part-${epoch}-${runtime.subtaskIndex}-${lineage}-${this.run}.ndjson`);
  }

  private flush(): void {
    this.file ??= this.context.storage.create(hidden(this.path));
    this.file.write(this.buffer);
    this.buffer = '';
  }
}
