import { DreyError, show } from '../errors.ts';
import { isKeyed, type SavedContents, type StateInfo } from '../savepoint/model.ts';
import { findTable } from '../savepoint/state-tables.ts';
import { type Ttl, type TtlOptions, toTtl } from '../state/ttl.ts';
import { type Duration, MAX_TIME, parseTime } from '../time.ts';

/** A date, its ISO text, or milliseconds since 1970. Text without a zone is in UTC. */
export type Time = Date | string | number;

/** By `uid.state`. A duration alone keeps the other settings of the state's TTL. */
export type TtlsOption = Readonly<Record<string, Duration | TtlOptions>>;

export function timeOf(time: Time, what: string): number {
  const millis = typeof time !== 'string' || /^-?\d+$/.test(time) ? Number(time) : parseTime(time);
  if (Math.abs(millis) <= MAX_TIME) return Math.floor(millis);
  throw new DreyError('INVALID_OPTION', `${what} is ${show(time)}, not a time.`, {
    hint: 'Write 2027-01-31, 2027-01-31T09:30:00Z, or milliseconds since 1970.',
  });
}

function canExpire(state: StateInfo): boolean {
  return state.kind === 'broadcast' || (isKeyed(state) && state.kind !== 'timers' && !state.windowed);
}

export function ttlsOf(savepoint: SavedContents, given: TtlsOption = {}): Map<StateInfo, Ttl> {
  const ttls = new Map<StateInfo, Ttl>();
  for (const [name, ttl] of Object.entries(given)) {
    const { state } = findTable(savepoint, name);
    if (state.foreign && !state.ttl) {
      throw new DreyError('INVALID_OPTION', `"${name}" has no stamps that can be read, so nothing in it can expire.`, {
        hint: 'Remove rows with "drey edit --sql". To switch a TTL on, run "drey migrate --against" with a savepoint of a job that has one.',
      });
    }
    if (!state.foreign && !canExpire(state)) {
      throw new DreyError('INVALID_OPTION', `"${name}" cannot have a TTL.`, {
        hint: 'Only keyed and broadcast state can: not timers, windows or an operator\'s lists. "drey edit --sql" deletes from any table.',
      });
    }
    ttls.set(state, toTtl(typeof ttl === 'object' ? ttl : { ...state.ttl, after: ttl }));
  }
  return ttls;
}
