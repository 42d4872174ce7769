import { type Chunk, isKeyed } from '../../core/savepoint/model.ts';
import type { Type } from '../../core/schema/types.ts';
import type { MetricGroup } from '../metrics/metric-group.ts';
import { BroadcastStore } from './broadcast-store.ts';
import { type BackendSetup, KeyedBackend } from './keyed-backend.ts';
import type { StateSize, StateSnapshot } from './ledger.ts';
import { OperatorListStore, type OperatorStore } from './operator-store.ts';
import type { Scope } from './scope.ts';
import type { State } from './store.ts';

/** How much is done ahead of a snapshot. Each step includes those before it. */
export type Effort = 'save' | 'merge' | 'dropAllExpired';

/** All the state of one operator on one subtask, keyed or not. */
export class SubtaskState {
  readonly keyed: KeyedBackend | undefined;
  readonly hasTtl: boolean;
  private readonly unkeyed: readonly OperatorStore[];

  constructor(states: readonly State[], keyType: Type | undefined, scope: Scope, subtask: number, setup: BackendSetup) {
    this.keyed = keyType && new KeyedBackend(keyType, states.filter(isKeyed), scope, setup);
    this.unkeyed = states
      .filter((state) => !isKeyed(state))
      .map((state) =>
        state.kind === 'broadcast'
          ? new BroadcastStore(state, scope, setup.keep, subtask === 0)
          : new OperatorListStore(state, setup.keep, subtask),
      );
    this.hasTtl = states.some(({ ttl }) => ttl !== undefined);
  }

  /** The store for a declared state. It is also the handle that functions are given. */
  store<Store>(name: string): Store {
    return [...(this.keyed?.stores ?? []), ...this.unkeyed].find(({ info }) => info.name === name) as Store;
  }

  /** Pauses now and then. */
  *restore(states: ReadonlyMap<string, readonly Chunk[]>): Generator<void> {
    if (this.keyed) yield* this.keyed.restore(states);
    for (const store of this.unkeyed) store.restore(states.get(store.info.name));
  }

  /** Does most of a snapshot's work, in slices. */
  *saveAhead(effort: Effort): Generator<void> {
    for (const part of [this.keyed, ...this.unkeyed]) {
      if (part?.review && effort !== 'save') yield* part.review(effort === 'dropAllExpired');
      if (part?.saveAhead) yield* part.saveAhead();
    }
  }

  snapshot(): StateSnapshot[] {
    return [...this.unkeyed.map((store) => store.snapshot()), ...(this.keyed?.snapshot() ?? [])];
  }

  sweep(effort: number): void {
    this.keyed?.sweep(effort);
    for (const store of this.unkeyed) store.sweep?.(effort);
  }

  /** Quick, and rough. */
  sizes(): (StateSize & { readonly name: string })[] {
    return this.measures(false).map(({ name, measure }) => ({ name, ...measure() }));
  }

  report(metrics: MetricGroup): void {
    for (const { name, kind, measure } of this.measures(true)) {
      if (kind === 'timers') {
        metrics.gauge('timers', () => measure().rows);
        continue;
      }
      let size: StateSize; // the two gauges are read in order, and share one count
      metrics.addGroup('state', name).gauge('stateRows', () => (size = measure()).rows);
      metrics.addGroup('state', name).gauge('stateBytes', () => size.bytes);
    }
  }

  private measures(isExact: boolean) {
    const { keyed, unkeyed } = this;
    return [
      ...(keyed?.stores ?? []).map((store) => ({ ...store.info, measure: () => keyed!.measure(store, isExact) })),
      ...unkeyed.map((store) => ({ ...store.info, measure: () => store.measure() })),
    ];
  }
}
