import ms from 'ms';
import { DreyError, show } from './errors.ts';

/** Milliseconds, or text such as `'250ms'`, `'90s'`, `'5m'`, `'1.5h'` or `'7d'`. */
export type Duration = number | string;

/** The furthest from 1970 that a `Date` reaches, and so the bound on every timestamp. */
export const MAX_TIME = 8.64e15;

/** Whole milliseconds. `what` names the option in the error. */
export function toMillis(duration: Duration, what: string, least = 0): number {
  const millis = typeof duration === 'string' && duration !== '' ? ms(duration as ms.StringValue) : duration;
  if (typeof millis !== 'number' || !(millis >= least && Math.abs(millis) <= MAX_TIME)) {
    const bound = least === -Infinity ? '' : ` of at least ${least} ms`;
    throw new DreyError('INVALID_JOB', `${what} is ${show(duration)}, not a duration${bound}.`, {
      hint: "Write milliseconds, or a number and one unit, such as '90s', '5m' or '7d'.",
    });
  }
  return Math.round(millis);
}

const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 });

/** The shortest exact spelling of a duration. */
export function formatDuration(millis: number): string {
  const [unit, size] = UNITS.find(([, size]) => millis % size === 0) ?? ['ms', 1];
  return `${millis / size}${unit}`;
}

/** A delay that doubles with each failure after the first, up to `longest`. */
export function backOff(failures: number, first: number, longest: number): number {
  return Math.min(first * 2 ** Math.min(failures - 1, 50), longest);
}

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d(?::?\d\d)?)?)?$/i;

/** ISO 8601 as people and SQL write it, in UTC unless it names a zone. Anything else is NaN. */
export function parseTime(text: string): number {
  const [, day, time = '00:00', zone = 'Z'] = ISO_TIME.exec(text) ?? [];
  if (day === undefined || !new Date(day).toJSON()?.startsWith(day)) return Number.NaN;
  return Date.parse(`${day}T${time}${zone.length === 3 ? `${zone}:00` : zone.toUpperCase()}`);
}

export function formatTime(time: number): string {
  return Math.abs(time) <= MAX_TIME ? new Date(time).toISOString() : String(time);
}

/** The source of processing time. */
export interface Clock {
  now(): number;
  /** Calls back once, unless the result is called first. */
  after(millis: number, call: () => void): () => void;
}

/** Beyond this, a timer of Node's would fire at once. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(millis, call) {
    const timer = setTimeout(call, Math.max(0, Math.min(millis, LONGEST_TIMEOUT)));
    return () => clearTimeout(timer);
  },
};
