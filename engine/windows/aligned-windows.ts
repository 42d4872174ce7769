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
    this.contents.dropPanes(grid, end - this.timing.lateness);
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

  protected resume(): void {
    this.contents.checkPanes(this.grid);
    // In processing time only the saved timers tell which windows have fired. Event timers show a change of clock.
    const { scope, state } = this.primitive;
    if (this.timing.clock === 'processing' && state.keyed!.timers.event.count(scope.slot) === 0) return;
    for (let index = 0; index < this.store.length; index++) this.schedule(this.store.startAt(index));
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
