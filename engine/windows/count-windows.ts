import type { ValueState } from '../../core/state/handles.ts';
import type { Logic, Primitive } from '../operators/primitive.ts';
import type { Contents } from './contents.ts';
import type { Grid } from './grid.ts';

/** How many records a key has had since it last had no pane. */
export const COUNT = 'count';

/** Windows over a key's records by their number, which takes the place of time. */
export class CountWindows implements Logic {
  private readonly count: ValueState<number>;

  constructor(
    private readonly grid: Grid,
    private readonly primitive: Primitive,
    private readonly contents: Contents,
  ) {
    this.count = primitive.state.store(COUNT);
  }

  onRecord(record: unknown): void {
    const { grid } = this;
    const number = this.count.value() ?? 0;
    if (grid.covers(number)) this.contents.addToPane(grid, number, record);
    this.count.update(number + 1);
    if (grid.nextEnd(number) === number + 1) this.fire(number + 1, number + 1, this.primitive.scope.timestamp);
  }

  /** Records that no result has covered yet make a last, short window. */
  drain(): void {
    const { grid, primitive } = this;
    const timestamp = primitive.environment.hasEventTime ? primitive.lastRealWatermark + 1 : Number.NaN;
    primitive.forEachKey(() => {
      const count = this.count.value() ?? 0;
      if (count % grid.step !== 0) this.fire(grid.nextEnd(count), count, timestamp);
      this.forget(Infinity);
    });
  }

  private fire(end: number, count: number, timestamp: number): void {
    this.contents.fire(Math.min(Math.max(0, end - this.grid.size), count), count, 'onTime', timestamp);
    this.forget(end);
  }

  private forget(end: number): void {
    this.contents.dropPanes(this.grid, end);
    if (this.contents.store.length === 0) this.count.clear();
  }
}
