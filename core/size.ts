import bytes from 'bytes';
import { DreyError, show } from './errors.ts';

/** Bytes, or text such as `'512MB'`. A kilobyte is 1,024 bytes. */
export type Size = number | string;

/** `what` names the option in the error. */
export function toBytes(size: Size, what: string): number {
  // The library would read the start of any text, and take "2G" for 2 bytes.
  const count = typeof size === 'string' && /^\d+(\.\d+)? *([kmgt]b)?$/i.test(size) ? bytes.parse(size) : size;
  if (typeof count === 'number' && count >= 1) return count;
  throw new DreyError('INVALID_OPTION', `${what} is ${show(size)}, not a size.`, {
    hint: "Write bytes, or a number and a unit, such as '64MB' or '2GB'.",
  });
}

/** Of the level backend. */
export const DEFAULT_CACHE_BYTES = 384 << 20;
