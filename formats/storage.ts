import { closeSync, fsync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { mkdir, open, readdir, rename, rm } from 'node:fs/promises';
import { promisify } from 'node:util';
import { io, systemCode } from '../core/errors.ts';

/** A new file. Writing is synchronous, so a slow disk slows its writer instead of filling memory. */
export interface FileWriter {
  write(data: Uint8Array | string): void;
  /** Makes the contents durable. */
  close(): Promise<void>;
}

/** Where savepoints and output go. A new or changed name is durable only once its folder is synced. */
export interface Storage {
  read(path: string): Buffer;
  /** The names in a folder, or undefined where there is nothing at `path`. */
  list(path: string): Promise<string[] | undefined>;
  /** Makes the folder, and those above it. */
  makeFolder(path: string): Promise<void>;
  syncFolder(path: string): Promise<void>;
  /** Fails if the file exists. */
  create(path: string): FileWriter;
  rename(from: string, to: string): Promise<void>;
  /** Removes a file or a whole folder, if it is there. */
  remove(path: string): Promise<void>;
}

export async function writeFile(storage: Storage, path: string, data: Uint8Array): Promise<void> {
  const file = storage.create(path);
  try {
    file.write(data);
  } finally {
    await file.close();
  }
}

export const localStorage: Storage = {
  read: (path) => io('read', path, () => readFileSync(path)),
  list: (path) =>
    io('list', path, () =>
      readdir(path).catch((error) => (systemCode(error) === 'ENOENT' ? undefined : Promise.reject(error))),
    ),
  makeFolder: (path) => io('create the folder', path, async () => void (await mkdir(path, { recursive: true }))),
  syncFolder: (path) =>
    io('sync', path, async () => {
      if (process.platform === 'win32') return; // a folder cannot be opened there
      const folder = await open(path, 'r');
      await folder.sync().finally(() => folder.close());
    }),
  create(path) {
    const descriptor = io('create', path, () => openSync(path, 'wx'));
    return {
      write: (data) => io('write', path, () => writeFileSync(descriptor, data)),
      close: () => io('write', path, () => promisify(fsync)(descriptor).finally(() => closeSync(descriptor))),
    };
  },
  rename: (from, to) => io(`rename ${from} to`, to, () => rename(from, to)),
  remove: (path) => io('remove', path, () => rm(path, { recursive: true, force: true })),
};
