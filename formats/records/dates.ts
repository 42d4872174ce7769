// Dates as people write them. `Date.parse` alone would guess at ambiguous ones, roll 30 February over into March, and
// read a time with no zone in the machine's own. Here such a time is UTC, so that a job gives one result everywhere.
import { type DateOrder, Unreadable } from './format.ts';

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const MONTH_LENGTHS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const FOUR_CENTURIES_MS = 146_097 * 86_400_000;

const WEEKDAY = /(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +/.source;
const PART = /(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?/.source;
const DAY = `${PART}[-/. ]+${PART}[-/., ]+(\\d{1,4})`;
const CLOCK = /[T ,]+(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s?([ap]m)?/.source;
const ZONE = / ?(?:Z|UTC|GMT)?(?:([+-][01]\d):?([0-5]\d)?(?: \(.+\))?)?/.source;
const SPELLING = new RegExp(`^(?:${WEEKDAY})?${DAY}(?:${CLOCK}${ZONE})?$`, 'i');
/** What most programs write. Its digits have fixed places, so reading it makes no strings. */
const FIXED_WIDTH = /^\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{3})?)?Z?)?$/;

/** Undefined for what is no date. */
export function parseDate(text: string, order: DateOrder | undefined): Date | undefined {
  const time = FIXED_WIDTH.test(text) ? fixedWidthTime(text) : spelledTime(text.trim(), order);
  return Number.isNaN(time) ? undefined : new Date(time);
}

/** Milliseconds since 1970, from 1973 to 2286. A number outside that is more likely in another unit. */
export function checkEpoch(number: number): number {
  if (Math.abs(number) >= 1e11 && Math.abs(number) < 1e13) return number;
  throw new Unreadable(
    `${number} could be a time in seconds, milliseconds, days or another unit`,
    'Write the date as 2027-01-31, or convert it in the schema: ' +
      'z.number().transform((seconds) => new Date(seconds * 1000)).',
  );
}

// The functions below give milliseconds, or NaN for what is no date.

function fixedWidthTime(text: string): number {
  const day = utcDay(digitsAt(text, 0, 4), digitsAt(text, 5, 2), digitsAt(text, 8, 2));
  if (text.length === 10) return day;
  const seconds = text.length >= 19 ? digitsAt(text, 17, 2) : 0;
  const milliseconds = text.length >= 23 ? digitsAt(text, 20, 3) : 0;
  return day + timeOfDay(digitsAt(text, 11, 2), digitsAt(text, 14, 2), seconds) + milliseconds;
}

function digitsAt(text: string, start: number, count: number): number {
  let number = 0;
  for (let at = start; at < start + count; at++) number = 10 * number + text.charCodeAt(at) - 0x30;
  return number;
}

function spelledTime(text: string, order: DateOrder | undefined): number {
  const match = SPELLING.exec(text);
  if (!match) return /^-?\d+(\.\d+)?$/.test(text) ? checkEpoch(Number(text)) : Number.NaN;
  const day = calendarDay(text, [match[1]!, match[2]!, match[3]!], order);
  const [hours = 0, minutes = 0, seconds = 0, fraction = '', half, zoneHours = '0', zoneMinutes = 0] = match.slice(4);
  const time = timeOfDay(hourOfDay(Number(hours), half), Number(minutes), Number(seconds));
  const offsetMinutes = 60 * Number(zoneHours) + (zoneHours.startsWith('-') ? -1 : 1) * Number(zoneMinutes);
  return day + time + Number(fraction.padEnd(3, '0').slice(0, 3)) - 60_000 * offsetMinutes;
}

function hourOfDay(hours: number, half: string | undefined): number {
  if (half === undefined) return hours;
  const isAfternoon = half.toLowerCase() === 'pm';
  if (hours > 12) return isAfternoon ? hours : Number.NaN;
  return (hours % 12) + (isAfternoon ? 12 : 0);
}

function timeOfDay(hours: number, minutes: number, seconds: number): number {
  return hours < 24 && minutes < 60 && seconds < 60 ? 1000 * (3600 * hours + 60 * minutes + seconds) : Number.NaN;
}

const isName = (part: string) => part.charCodeAt(0) > 0x39;

function partNumber(part: string): number {
  return isName(part) ? MONTHS.findIndex((month) => month.startsWith(part.toLowerCase())) + 1 : Number(part);
}

function calendarDay(text: string, [first, second, third]: [string, string, string], order?: DateOrder): number {
  const [a, b, c] = [partNumber(first), partNumber(second), partNumber(third)];
  if (isName(first) && isName(second)) return Number.NaN;
  if (!isName(first) && first.length === 4) return utcDay(a, b, c);
  if (third.length !== 4) {
    throw new Unreadable(
      `"${text}" has no year of four digits`,
      'Write the year in full, as in 2027-01-31, or read the field as z.string() and convert it in the job.',
    );
  }
  const [dayFirst, monthFirst] = [utcDay(c, b, a), utcDay(c, a, b)];
  if (isName(first)) return monthFirst;
  if (isName(second)) return dayFirst;
  if (order) return order === 'day-first' ? dayFirst : monthFirst;
  if (/\d\. ?\d+\. ?\d{4}/.test(text)) return dayFirst; // no country puts the month first with dots
  if (Number.isNaN(dayFirst)) return monthFirst;
  if (Number.isNaN(monthFirst) || a === b) return dayFirst;
  throw new Unreadable(
    `"${text}" could have its day or its month first`,
    "Say which: { dateOrder: 'day-first' } or { dateOrder: 'month-first' }.",
  );
}

function utcDay(year: number, month: number, day: number): number {
  const hasLeapDay = month === 2 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  if (day < 1 || day > (hasLeapDay ? 29 : (MONTH_LENGTHS[month - 1] ?? 0))) return Number.NaN;
  return Date.UTC(year + 400, month - 1, day) - FOUR_CENTURIES_MS; // Date.UTC takes the year 50 for 1950
}
