/**
 * Windows of one size that begin at every step. Their starts and ends cut time into panes, and all records of a pane
 * are in the same windows. So a record updates one pane, and a window merges its panes only when it fires.
 */
export class Grid {
  constructor(
    readonly size: number,
    readonly step: number,
    readonly offset: number,
  ) {}

  get overlaps(): boolean {
    return this.size > this.step;
  }

  /** The first end of a window that is after `time`. Where windows leave gaps, that window may not hold `time`. */
  nextEnd(time: number): number {
    return this.lastStart(time - this.size) + this.step + this.size;
  }

  /** The end of the last window that has begun at `time`. */
  lastEnd(time: number): number {
    return this.lastStart(time) + this.size;
  }

  /** Whether any window holds `time`. */
  covers(time: number): boolean {
    return time < this.lastEnd(time);
  }

  paneStart(time: number): number {
    return Math.max(this.lastStart(time), this.nextEnd(time) - this.step);
  }

  paneEnd(time: number): number {
    return Math.min(this.lastStart(time) + this.step, this.nextEnd(time));
  }

  private lastStart(time: number): number {
    return Math.floor((time - this.offset) / this.step) * this.step + this.offset;
  }
}
