import { TimeWindows } from './time-windows.ts';

/** Each session is one span. It has one timer: for its completion, and after that for its closing. */
export class SessionWindows extends TimeWindows {
  constructor(
    private readonly gapOf: (record: never) => number,
    ...rest: ConstructorParameters<typeof TimeWindows>
  ) {
    super(...rest);
  }

  protected add(record: unknown, time: number): boolean {
    const { store } = this;
    const ownEnd = time + this.gapOf(record as never);
    // The sessions that overlap the record's own, or merely touch it.
    const last = store.indexFrom(ownEnd + 1);
    let first = last;
    while (first > 0 && store.endAt(first - 1) >= time) first--;
    const start = first < last ? Math.min(time, store.startAt(first)) : time;
    const end = first < last ? Math.max(ownEnd, store.endAt(last - 1)) : ownEnd;
    if (end - 1 + this.timing.lateness <= this.watermark) return false;

    const timers: number[] = [];
    for (let index = first; index < last; index++) timers.push(this.timerOf(store.endAt(index)));
    store.unite(first, last, start, end, record);
    for (const timer of timers) if (!this.isWanted(timer)) this.primitive.deleteTimer(this.timing.clock, timer);
    this.primitive.setTimer(this.timing.clock, this.timerOf(end));
    if (end - 1 <= this.watermark) this.fire(start, end, 'late');
    return true;
  }

  protected advance(time: number): void {
    const { store } = this;
    const { clock, lateness } = this.timing;
    const complete = this.endingAt(time + 1);
    if (complete >= 0) {
      this.fire(store.startAt(complete), time + 1, 'onTime');
      if (lateness > 0) this.primitive.setTimer(clock, time + lateness);
    }
    let closed = 0;
    while (closed < store.length && store.endAt(closed) - 1 + lateness <= time) closed++;
    store.removeFirst(closed);
    // The oldest session's timer may have been set before a restore, under less lateness.
    if (store.length > 0 && store.endAt(0) <= time) this.primitive.setTimer(clock, store.endAt(0) - 1 + lateness);
  }

  protected fireEarly(time: number): void {
    const { store } = this;
    for (let index = 0; index < store.length; index++) {
      if (store.endAt(index) > time) this.fire(store.startAt(index), store.endAt(index), 'early');
    }
  }

  private timerOf(end: number): number {
    return end - 1 > this.watermark ? end - 1 : end - 1 + this.timing.lateness;
  }

  /** A key has one timer for each time, which may serve several purposes. */
  private isWanted(timer: number): boolean {
    const { lateness } = this.timing;
    return (
      this.endingAt(timer + 1) >= 0 ||
      (lateness > 0 && this.endingAt(timer + 1 - lateness) >= 0) ||
      this.isEarlyTimer(timer)
    );
  }

  /** The index of the session with this end, or -1. */
  private endingAt(end: number): number {
    const index = this.store.indexFrom(end) - 1;
    return index >= 0 && this.store.endAt(index) === end ? index : -1;
  }
}
