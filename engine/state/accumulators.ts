import { messageOf } from '../../core/errors.ts';
import { weigh } from '../../core/savepoint/tables.ts';
import { type Copy, compileCopy } from '../../core/schema/copy.ts';
import { someType } from '../../core/schema/types.ts';
import { invalidJob } from '../runtime/graph.ts';
import { assertFor, type State } from './store.ts';

/** The bytes of live accumulators that each write pays to have checked. */
const CHECKED_BYTES_PER_WRITE = 64;

/**
 * An accumulator that can grow, such as a set of visitors, is kept live: copying or checking it on every write would
 * take quadratic time. It is checked as often as its size allows, and always before it is read out or saved.
 */
export class Accumulators {
  readonly isLive: boolean;
  readonly assertFits: (value: unknown) => void;
  private readonly copy: Copy;
  private credit = 0;

  constructor(state: State) {
    const growing = ['array', 'set', 'map', 'record', 'json', 'bytes'];
    this.isLive = someType(state.valueType, ({ kind, codec }) => codec !== undefined || growing.includes(kind));
    this.assertFits = this.isLive ? failingTheJob(assertFor(state)) : assertFor(state);
    this.copy = compileCopy(state.valueType);
  }

  /** Called with each accumulator that is about to be stored. */
  admit(accumulator: unknown): void {
    if (this.isLive && accumulator !== undefined) {
      this.credit = Math.min(0, this.credit + CHECKED_BYTES_PER_WRITE);
      if (this.credit < 0) return;
      this.assertFits(accumulator);
      this.credit -= weigh(accumulator);
    } else {
      this.assertFits(accumulator);
    }
  }

  /** A stored accumulator as a value that its reader may keep and change. */
  detach(accumulator: unknown): unknown {
    if (!this.isLive) return accumulator;
    this.assertFits(accumulator);
    return this.copy(accumulator);
  }
}

/** What is wrong stays in a live accumulator, so diverting the current record would blame it and mend nothing. */
function failingTheJob(assertFits: (value: unknown) => void): (value: unknown) => void {
  return (value) => {
    try {
      assertFits(value);
    } catch (error) {
      throw invalidJob(messageOf(error), 'This or an earlier record put it there. Check a value before you add it.');
    }
  };
}
