import type { Primitive } from '../operators/primitive.ts';
import type { WindowStore } from '../state/window-store.ts';
import type { Grid } from './grid.ts';

/** Why a window gives a result: before it is complete, on completion, or for a record that came after that. */
export type Firing = 'early' | 'onTime' | 'late';

export type OnResult = (content: unknown, start: number, end: number, firing: Firing) => void;

export const CONTENTS = 'windows';

/** What the windows of the current key hold, and the way out for their results. */
export class Contents {
  readonly store: WindowStore;

  constructor(
    private readonly primitive: Primitive,
    private readonly onResult: OnResult,
  ) {
    this.store = primitive.state.store(CONTENTS);
  }

  /** Gives the result of the spans that start within a window, if there are any. */
  fire(start: number, end: number, firing: Firing, timestamp: number): void {
    const { store, primitive } = this;
    const first = store.indexFrom(start);
    const last = store.indexFrom(end);
    if (first === last) return;
    const before = primitive.scope.timestamp;
    primitive.scope.timestamp = timestamp;
    try {
      this.onResult(store.read(first, last), start, end, firing);
    } catch (error) {
      primitive.fail(error); // a result that is diverted must not keep its window from being cleaned up
    }
    primitive.scope.timestamp = before;
  }

  addToPane(grid: Grid, time: number, record: unknown): boolean {
    return this.store.add(grid.paneStart(time), grid.paneEnd(time), record);
  }

  /** Removes the panes whose windows all end at `end` or before. */
  dropPanes(grid: Grid, end: number): void {
    const { store } = this;
    let count = 0;
    while (count < store.length && grid.lastEnd(store.startAt(count)) <= end) count++;
    store.removeFirst(count);
  }
}
