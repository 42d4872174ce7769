import type { KeyedBackend } from '../state/keyed-backend.ts';
import { NO_SLOT, type Scope } from '../state/scope.ts';
import type { TimeDomain } from '../state/timer-store.ts';

/** After so many timers the input pauses, so that what they emit can be taken away. */
const TIMERS_PER_STEP = 8192;

/** The timers of one domain up to a time, those that are set meanwhile too. */
interface Round {
  readonly domain: TimeDomain;
  readonly limit: number;
  /** They are removed without firing. */
  readonly isSilent?: boolean;
}

/** Fires an operator's timers in order, a limited number in each step. */
export class TimerRounds {
  /** Of the timer that is firing. */
  domain: TimeDomain | undefined = undefined;
  /** Begun or yet to begin. */
  private readonly rounds: Round[] = [];
  private timersLeft = TIMERS_PER_STEP;

  /** `onTimer` is called with the scope on the timer's key and time. */
  constructor(
    private readonly keyed: KeyedBackend | undefined,
    private readonly scope: Scope,
    private readonly onTimer: (time: number, domain: TimeDomain) => void,
  ) {}

  /** While it is, the operator takes no input. */
  get isUnderWay(): boolean {
    return this.rounds.length > 0;
  }

  queue(...rounds: Round[]): void {
    this.rounds.push(...rounds);
  }

  /** Fires at once as many event timers as this step still allows, and queues the rest. */
  advanceTo(watermark: number): void {
    if (!this.fire('event', watermark)) this.queue({ domain: 'event', limit: watermark });
  }

  step(): void {
    const { rounds } = this;
    this.timersLeft = TIMERS_PER_STEP;
    while (rounds[0] && this.fire(rounds[0].domain, rounds[0].limit, rounds[0].isSilent)) rounds.shift();
  }

  /** Says whether it got through the timers at or before `limit`. */
  private fire(domain: TimeDomain, limit: number, isSilent = false): boolean {
    const { scope, keyed } = this;
    if (keyed === undefined) return true;
    const { cache } = keyed;
    const timers = keyed.timers.of(domain);
    if (timers.size === 0 && cache === undefined) return true;
    const watermark = scope.eventClock;
    this.domain = domain;
    for (let ahead = 0; this.timersLeft > 0; this.timersLeft--) {
      if (cache?.loadDue(domain, limit)) continue;
      const slot = timers.takeDue(limit);
      if (slot === NO_SLOT) break;
      const time = timers.dueTime;
      if (--ahead < 0) ahead = keyed.lookAhead(timers);
      scope.enter(slot, domain === 'event' ? time : Number.NaN);
      if (domain === 'event') scope.eventClock = Math.min(time, watermark);
      if (!isSilent) this.onTimer(time, domain);
    }
    this.domain = undefined;
    scope.slot = NO_SLOT;
    scope.eventClock = watermark;
    return this.timersLeft > 0;
  }
}
