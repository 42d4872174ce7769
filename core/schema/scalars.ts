// Schemas for the stored types that zod has no name for.
import { z } from 'zod';
import { DreyError } from '../errors.ts';
import { decimalPattern, isValidDigits, MAX_PRECISION, withScale } from './decimal.ts';

/**
 * An exact decimal: text such as `'12.50'` in a job, `DECIMAL(precision, scale)` in SQL.
 * Parsing pads `'12.5'` to `scale` places, and refuses what would need rounding.
 */
export function decimal(precision: number, scale: number): z.ZodString {
  const digits = { precision, scale };
  if (!isValidDigits(digits)) {
    throw new DreyError('INVALID_SCHEMA', `decimal(${precision}, ${scale}) cannot be stored.`, {
      hint: `The precision is from 1 to ${MAX_PRECISION} digits, and the scale from 0 to the precision.`,
    });
  }
  return z
    .string()
    .overwrite((text) => withScale(text, scale))
    .regex(
      decimalPattern(digits),
      `Expected a number with at most ${digits.precision - digits.scale} digits before the point and ${digits.scale} after`,
    )
    .meta({ decimal: digits });
}

/** A `Uint8Array` in a job, `BLOB` in SQL. */
export function bytes(): z.ZodType<Uint8Array, Uint8Array> {
  return z.instanceof(Uint8Array);
}
