// Dates as people write them. `Date.parse` alone would guess at ambiguous ones, roll 30 February over into March, and
// read a time with no zone in the machine's own. Here such a time is UTC, so that a job gives one result everywhere.
import { type RecordOptions, Unreadable } from './format.ts';

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const DAY = /(\d{1,4}|[a-z]{3,9})[-/. ]+(\d{1,2}|[a-z]{3,9})[-/., ]+(\d{1,4})/.source;
const TIME = /[T ,]+(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([ap]m)? ?(?:Z|UTC|GMT)?(?:([+-]\d\d):?(\d\d)?)?/
  .source;
const SPELLING = new RegExp(`^(?:[a-z]{3,9}, )?${DAY}(?:${TIME})?$`, 'i');

/** Undefined for what is no date. */
export function parseDate(text: string, order: RecordOptions['dateOrder']): Date | undefined {
  const match = SPELLING.exec(text);
  if (!match) return /^-?\d+(\.\d+)?$/.test(text) ? fromEpoch(Number(text)) : undefined;
  const [
    ,
    first,
    second,
    third,
    hours = '0',
    minutes = '0',
    seconds = '0',
    fraction = '',
    half,
    zoneHours = '0',
    zoneMinutes = '0',
  ] = match;
  const day = calendarDay(text, [first!, second!, third!], order);
  const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === 'pm' ? 12 : 0) : Number(hours);
  if (day === undefined || hour > 23 || Number(minutes) > 59 || Number(seconds) > 59) return undefined;
  const offset = 60 * Number(zoneHours) + (zoneHours.startsWith('-') ? -1 : 1) * Number(zoneMinutes);
  const secondsOfDay = 3600 * hour + 60 * (Number(minutes) - offset) + Number(seconds);
  return new Date(day + 1000 * secondsOfDay + Number(fraction.padEnd(3, '0').slice(0, 3)));
}

/** Milliseconds since 1970. A smaller number may as well be seconds, or a spreadsheet's count of days. */
export function fromEpoch(number: number): Date {
  if (Math.abs(number) >= 1e11) return new Date(number);
  throw new Unreadable(
    `${number} could be a time in seconds, milliseconds or days`,
    'Write the date as 2027-01-31, or convert it in the schema: z.number().transform((seconds) => new Date(seconds * 1000)).',
  );
}

function calendarDay(
  text: string,
  parts: readonly [string, string, string],
  order: RecordOptions['dateOrder'],
): number | undefined {
  const isName = (part: string) => part.charCodeAt(0) > 0x39;
  const [a, b, c] = parts.map((part) =>
    isName(part) ? MONTHS.indexOf(part.slice(0, 3).toLowerCase()) + 1 : Number(part),
  ) as [number, number, number];
  if (!isName(parts[0]) && parts[0].length === 4) return utcDay(a, b, c);
  if (parts[2].length !== 4) return undefined;
  const [dayFirst, monthFirst] = [utcDay(c, b, a), utcDay(c, a, b)];
  if (isName(parts[0])) return monthFirst;
  if (isName(parts[1])) return dayFirst;
  if (order) return order === 'day-first' ? dayFirst : monthFirst;
  if (text[parts[0].length] === '.') return dayFirst; // no country puts the month first with dots
  if (dayFirst === undefined || monthFirst === undefined || a === b) return dayFirst ?? monthFirst;
  throw new Unreadable(
    `"${text}" could have its day or its month first`,
    "Say which: { dateOrder: 'day-first' } or { dateOrder: 'month-first' }.",
  );
}

function utcDay(year: number, month: number, day: number): number | undefined {
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  return date.getUTCMonth() === month - 1 && date.getUTCDate() === day ? date.getTime() : undefined;
}
