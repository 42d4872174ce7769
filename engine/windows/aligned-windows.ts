import type { Grid } from './grid.ts';
import { TimeWindows } from './time-windows.ts';

/** Tumbling and sliding windows. A new pane sets the timer of its first window, and each window that of the next. */
export class AlignedWindows extends TimeWindows {
  constructor(
    private readonly grid: Grid,
    ...rest: ConstructorParameters<typeof TimeWindows>
  ) {
    super(...rest);
  }

  protected add(record: unknown, time: number): boolean {
    return (time > this.watermark && this.store.addToLast(time, record)) || this.addToAnyPane(record, time);
  }

  private addToAnyPane(record: unknown, time: number): boolean {
    const { grid, watermark } = this;
    const { lateness } = this.timing;
    const lastEnd = grid.lastEnd(time);
    if (lastEnd <= time || lastEnd - 1 + lateness <= watermark) return false;
    if (this.contents.addToPane(grid, time, record)) this.schedule(time);
    if (time > watermark) return true;
    const lastComplete = Math.min(lastEnd, watermark + 1);
    for (let end = grid.nextEnd(Math.max(time, watermark + 1 - lateness)); end <= lastComplete; end += grid.step) {
      this.fire(end - grid.size, end, 'late');
    }
    return true;
  }

  protected advance(time: number): void {
    const { grid, store } = this;
    const end = time + 1;
    if (grid.nextEnd(time) === end) {
      this.fire(end - grid.size, end, 'onTime');
      const isNextDue = grid.overlaps && store.indexFrom(end + grid.step - grid.size) < store.indexFrom(end);
      if (isNextDue) this.primitive.setTimer(this.timing.clock, time + grid.step);
    }
    const { clock, lateness } = this.timing;
    this.contents.dropPanes(grid, end - lateness);
    // The oldest pane's timer may have been set before a restore, under less lateness.
    if (lateness > 0 && store.length > 0) this.primitive.setTimer(clock, grid.lastEnd(store.startAt(0)) - 1 + lateness);
  }

  protected fireEarly(time: number): void {
    const { grid, store } = this;
    let fired = time;
    for (let index = 0; index < store.length; index++) {
      const start = store.startAt(index);
      for (let end = grid.nextEnd(Math.max(start, fired)); end <= grid.lastEnd(start); end += grid.step) {
        this.fire(end - grid.size, (fired = end), 'early');
      }
    }
  }

  /** For the pane that holds `time`: its first window that is yet to be complete, and the closing of its last. */
  private schedule(time: number): void {
    const { grid, primitive, watermark } = this;
    const { clock, lateness } = this.timing;
    const lastEnd = grid.lastEnd(time);
    const end = grid.nextEnd(Math.max(time, watermark + 1));
    if (end <= lastEnd) primitive.setTimer(clock, end - 1);
    if (lateness > 0 && lastEnd - 1 + lateness > watermark) primitive.setTimer(clock, lastEnd - 1 + lateness);
  }
}
