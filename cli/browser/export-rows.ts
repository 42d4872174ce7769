import { randomBytes } from 'node:crypto';
import { constants, existsSync } from 'node:fs';
import { access, link } from 'node:fs/promises';
import { dirname, extname } from 'node:path';
import { io } from '../../core/errors.ts';
import { isRemote } from '../../formats/paths.ts';
import { type FileWriter, fillFile, storage } from '../../formats/storage.ts';
import { TEXT_FORMATS, writeResult } from '../../formats/text-rows.ts';
import { DreyError, type QueryOptions, type Savepoint } from '../../toolkit.ts';

/** Writes all the rows of a query to a new file, whole or not at all, and gives how many there were. */
export async function exportRows(
  savepoint: Savepoint,
  sql: string,
  path: string,
  options: QueryOptions,
): Promise<number> {
  const name = extname(path).slice(1).toLowerCase() as keyof typeof TEXT_FORMATS;
  if (!Object.hasOwn(TEXT_FORMATS, name))
    throw new DreyError('INVALID_OPTION', `End the name with .csv, .json or .ndjson, to say how to write ${path}.`);
  let rows = 0;
  const fill = async (file: FileWriter) => {
    rows = await writeResult(await savepoint.stream(sql, options), name, file);
  };
  await (isRemote(path) ? fillFile(storage, path, fill) : fillByDraft(path, fill));
  return rows;
}

async function fillByDraft(path: string, fill: (file: FileWriter) => Promise<void>): Promise<void> {
  if (existsSync(path)) throw new DreyError('OUTPUT_CONFLICT', `${path} exists. Choose a new name.`);
  await io('create', path, () => access(dirname(path), constants.W_OK)); // so that the error does not name the draft
  const draft = `${path}.${randomBytes(4).toString('hex')}.partial`;
  try {
    await fillFile(storage, draft, fill);
    await io('create', path, () => link(draft, path)); // unlike a rename, this never replaces
  } finally {
    await storage.remove(draft);
  }
}
