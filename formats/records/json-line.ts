import { jsonText } from '../json-text.ts';

const DAY_MS = 86_400_000;
const PADDED = Array.from({ length: 1000 }, (_, number) => String(number).padStart(3, '0'));
const TWO_DIGITS = PADDED.slice(0, 60).map((digits) => digits.slice(1));

let lastDay = Number.NaN;
let lastDayText = '';

/** A record as one line of NDJSON. */
export function jsonLine(record: unknown): string {
  return `${jsonText(withDatesSpelled(record))}\n`;
}

/** `JSON.stringify` spends longer on one Date than on the rest of a record, so those at its top are spelled here. */
function withDatesSpelled(record: unknown): unknown {
  if ((record as object | null | undefined)?.constructor !== Object) return record;
  const fields = record as Record<string, unknown>;
  let copy: Record<string, unknown> | undefined;
  for (const key in fields) {
    const value = fields[key];
    if (value instanceof Date && value.constructor === Date && !('toJSON' in fields)) {
      copy ??= { ...fields };
      copy[key] = isoText(value.getTime());
    }
  }
  return copy ?? record;
}

function isoText(time: number): string | null {
  if (Number.isNaN(time)) return null;
  const day = Math.floor(time / DAY_MS);
  if (day !== lastDay) [lastDay, lastDayText] = [day, new Date(time).toISOString().slice(0, -'00:00:00.000Z'.length)];
  const ms = time - day * DAY_MS;
  const clock = `${TWO_DIGITS[(ms / 3_600_000) | 0]}:${TWO_DIGITS[((ms / 60_000) | 0) % 60]}`;
  return `${lastDayText}${clock}:${TWO_DIGITS[((ms / 1000) | 0) % 60]}.${PADDED[ms % 1000]}Z`;
}
