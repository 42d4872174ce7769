import type { ValueState } from '../../core/state/handles.ts';
import { type LateRecords, timestampOf } from '../operators/late.ts';
import type { Logic, Primitive } from '../operators/primitive.ts';
import type { TimeDomain } from '../state/timer-store.ts';
import type { WindowStore } from '../state/window-store.ts';
import type { Contents, Firing } from './contents.ts';

/** When a key's next early results are due. */
export const NEXT_EARLY = 'next_early';

export interface Timing {
  readonly clock: TimeDomain;
  readonly lateness: number;
  readonly early?: { readonly every: number; readonly clock: TimeDomain };
}

/** What all windows of time share. A window is complete once time reaches `end - 1`, and closed `lateness` after. */
export abstract class TimeWindows implements Logic {
  readonly drainsAll = true;
  protected readonly store: WindowStore;
  private readonly nextEarly: ValueState<Date> | undefined;

  constructor(
    protected readonly primitive: Primitive,
    protected readonly contents: Contents,
    protected readonly timing: Timing,
    private readonly late: LateRecords | undefined,
  ) {
    this.store = contents.store;
    this.nextEarly = primitive.state.store(NEXT_EARLY);
  }

  /** Adds a record to its windows, unless all are closed. Says whether it did. */
  protected abstract add(record: unknown, time: number): boolean;
  /** Fires the window that is complete at `time`, if there is one, and removes what is closed. */
  protected abstract advance(time: number): void;
  /** Fires the windows that end after `time`. */
  protected abstract fireEarly(time: number): void;

  onRecord(record: unknown): void {
    const { primitive, timing } = this;
    const time = timing.clock === 'event' ? timestampOf(primitive) : primitive.scope.processingTime();
    if (!this.add(record, time)) {
      if (time + timing.lateness <= this.watermark) this.late!(record);
    } else if (timing.early !== undefined && this.nextEarly!.value() === undefined) {
      const { every, clock } = timing.early;
      const now = clock === 'event' ? Math.max(time, primitive.time + 1) : primitive.scope.processingTime();
      const due = (Math.floor(now / every) + 1) * every - 1;
      this.nextEarly!.update(new Date(due));
      primitive.setTimer(clock, due);
    }
  }

  onTimer(time: number, domain: TimeDomain): void {
    const { primitive, timing } = this;
    if (domain === timing.clock) this.advance(time);
    if (domain !== timing.early?.clock || !this.isEarlyTimer(time)) return;
    this.nextEarly!.clear();
    if (primitive.time === Infinity) return;
    this.fireEarly(timing.clock === 'event' ? primitive.time + 1 : primitive.scope.processingTime());
  }

  /** No record is ever late in processing time. */
  protected get watermark(): number {
    return this.timing.clock === 'event' ? this.primitive.time : -Infinity;
  }

  protected isEarlyTimer(time: number): boolean {
    return this.nextEarly?.value()?.getTime() === time;
  }

  protected fire(start: number, end: number, firing: Firing): void {
    this.contents.fire(start, end, firing, this.timing.clock === 'event' ? end - 1 : Number.NaN);
  }
}
