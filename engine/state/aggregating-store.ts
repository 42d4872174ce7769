import { compileCopyAny } from '../../core/schema/copy.ts';
import type { Fold } from '../../core/state/fold.ts';
import type { AggregatingState } from '../../core/state/handles.ts';
import { Accumulators } from './accumulators.ts';
import type { Scope } from './scope.ts';
import type { State } from './store.ts';
import { ValueStore } from './value-store.ts';

/** Reducing and aggregating state. */
export class AggregatingStore extends ValueStore implements AggregatingState<unknown, unknown> {
  readonly verify: ((slot: number) => void) | undefined;
  private readonly fold: Fold;
  private readonly accumulators: Accumulators;
  private readonly copyInput = compileCopyAny();

  constructor(state: State, scope: Scope) {
    const accumulators = new Accumulators(state);
    super(state, scope, { live: accumulators.isLive ? state.valueType : undefined });
    this.fold = state.fold!;
    this.accumulators = accumulators;
    if (accumulators.isLive) this.verify = (slot) => this.count(slot) > 0 && this.assertFits(this.rows.read(slot));
  }

  add(value: unknown): void {
    const own = this.copyInput(value); // it may become the accumulator, or a part of it
    const before = this.value();
    this.marks.set(this.scope.slot); // a live accumulator may change even if the fold throws
    const after = before === undefined ? this.fold.begin(own) : this.fold.add(before, own);
    this.accumulators.admit(after);
    this.write(this.scope.currentSlot(), after);
  }

  get(): unknown {
    const stored = this.value();
    if (stored === undefined) return undefined;
    const accumulator = this.accumulators.detach(stored);
    return this.fold.result ? this.fold.result(accumulator) : accumulator;
  }
}
