import type { ClassicLevel } from 'classic-level';
import { DreyError, messageOf } from '../../../core/errors.ts';

/** A value to put, or undefined to delete the key. */
export type Change = readonly [key: Uint8Array, value: Uint8Array | undefined];

/** Scratch space for what does not fit in memory. It need not survive a crash: checkpoints do. */
export interface Disk {
  /** It sees a write once that has resolved. */
  get(key: Uint8Array): Uint8Array | undefined;
  /** One at a time. The arrays may be used again once this has resolved. */
  write(changes: Iterable<Change>): Promise<void>;
  close(): Promise<void>;
}

/** A look-up reads one entry of a block, so blocks are small, and are not worth decompressing. */
const TUNING = { compression: false, blockSize: 1024, maxFileSize: 16 << 20 };

/** Opened by the first write, so that state which fits in the cache never touches the disk. */
export function levelDisk(folder: string, writeBufferSize: number): Disk {
  let db: ClassicLevel<Uint8Array, Uint8Array> | undefined;
  const open = async () => {
    const { ClassicLevel } = await import('classic-level');
    const options = { keyEncoding: 'view', valueEncoding: 'view', writeBufferSize, ...TUNING };
    const opening = new ClassicLevel<Uint8Array, Uint8Array>(folder, options);
    await opening.open();
    return (db = opening);
  };
  const failure = (error: unknown) =>
    new DreyError('IO_FAILED', `Cannot use ${folder}: ${messageOf((error as Error).cause ?? error)}.`, {
      hint: 'Check its disk for space, or choose another with --checkpoint-dir.',
      cause: error,
    });
  return {
    get(key) {
      try {
        return db?.getSync(key);
      } catch (error) {
        throw failure(error);
      }
    },
    async write(changes) {
      try {
        const batch = (db ?? (await open())).batch();
        for (const [key, value] of changes) value ? batch.put(key, value) : batch.del(key);
        await batch.write();
      } catch (error) {
        throw failure(error);
      }
    },
    close: async () => db?.close(),
  };
}
