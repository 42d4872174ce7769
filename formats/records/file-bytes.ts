// Reads a file that may grow, and notices any other change to what has been read.
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { DreyError, io } from '../../core/errors.ts';

const CHECKED_BYTES = 1024;

export const ONLY_GROWS = 'A file may only grow. Put back what was read, and bring new records in a new file.';

export interface Range {
  readonly bytes: Buffer;
  /** Whether the file ends with them. */
  readonly isLast: boolean;
}

/** Opens the file for just this read, so any number of files can be in progress. */
export function readRange(path: string, offset: number, size: number): Range {
  return io('read', path, () => {
    const descriptor = openSync(path, 'r');
    try {
      const left = Math.max(0, fstatSync(descriptor).size - offset);
      const bytes = Buffer.allocUnsafe(Math.min(size, left));
      return { bytes: bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, offset)), isLast: left <= size };
    } finally {
      closeSync(descriptor);
    }
  });
}

/** A place in a file. */
export interface Checked {
  readonly bytes: number;
  /** Of the first and the last kilobyte before it. */
  readonly checksum: number;
}

export interface Continuation extends Range {
  /** What comes just before the bytes. */
  readonly before: Buffer;
  /** The place after `size` of them. */
  after(size: number): Checked;
}

export class GrowingFile {
  private start: Buffer;

  constructor(
    private readonly path: string,
    head: Buffer,
  ) {
    this.start = Buffer.from(head.subarray(0, CHECKED_BYTES));
  }

  /** A place within the head. */
  placeIn(head: Buffer, bytes: number): Checked {
    return this.place(bytes, head.subarray(0, bytes));
  }

  /** Each read overlaps the one before, so a file that is replaced during a run is noticed too. */
  readFrom({ bytes: offset, checksum }: Checked, size: number): Continuation {
    const overlap = Math.min(offset, CHECKED_BYTES);
    const { bytes, isLast } = readRange(this.path, offset - overlap, overlap + size);
    const before = bytes.subarray(0, overlap);
    if (this.place(offset, before).checksum !== checksum) {
      const problem = `${this.path} has been cut or replaced since ${offset} bytes of it were read.`;
      throw new DreyError('BAD_INPUT', problem, { hint: ONLY_GROWS });
    }
    const after = (taken: number) => {
      const upToThere = bytes.subarray(0, overlap + taken);
      // The file may have grown past its head since that was read.
      if (offset === overlap) this.start = Buffer.from(upToThere.subarray(0, CHECKED_BYTES));
      return this.place(offset + taken, upToThere);
    };
    return { bytes: bytes.subarray(overlap), isLast, before, after };
  }

  private place(bytes: number, before: Buffer): Checked {
    return { bytes, checksum: crc32(before.subarray(-CHECKED_BYTES), crc32(this.start.subarray(0, bytes))) };
  }
}
