import { type Chunk, isKeyed, type StateDraft } from '../../core/savepoint/model.ts';
import type { Type } from '../../core/schema/types.ts';
import type { MetricGroup } from '../metrics/metric-group.ts';
import { BroadcastStore } from './broadcast-store.ts';
import { KeyedBackend } from './keyed-backend.ts';
import { OperatorListStore, type OperatorStore } from './operator-store.ts';
import type { Scope } from './scope.ts';
import type { State, StateSize } from './store.ts';

/** All the state of one operator on one subtask, keyed or not. */
export class SubtaskState {
  readonly keyed: KeyedBackend | undefined;
  readonly hasTtl: boolean;
  private readonly unkeyed: readonly OperatorStore[];

  constructor(states: readonly State[], keyType: Type | undefined, maxParallelism: number, scope: Scope) {
    this.keyed = keyType && new KeyedBackend(keyType, states.filter(isKeyed), maxParallelism, scope);
    this.unkeyed = states
      .filter((state) => !isKeyed(state))
      .map((state) => (state.kind === 'broadcast' ? new BroadcastStore(state, scope) : new OperatorListStore(state)));
    this.hasTtl = states.some(({ ttl }) => ttl !== undefined);
  }

  /** The store for a declared state. It is also the handle that functions are given. */
  store<Store>(name: string): Store {
    return [...(this.keyed?.stores ?? []), ...this.unkeyed].find(({ info }) => info.name === name) as Store;
  }

  restore(states: ReadonlyMap<string, readonly Chunk[]>): void {
    this.keyed?.restore(states);
    for (const store of this.unkeyed) store.restore(states.get(store.info.name));
  }

  snapshot(subtask: number): StateDraft[] {
    return [...this.unkeyed.map((store) => store.snapshot(subtask)), ...(this.keyed?.snapshot() ?? [])];
  }

  sweep(effort: number): void {
    this.keyed?.sweep(effort);
    for (const store of this.unkeyed) store.sweep?.(effort);
  }

  report(metrics: MetricGroup): void {
    const reportSize = (name: string, measure: () => StateSize) => {
      let size: StateSize; // the two gauges are read in order, and share one count
      metrics.addGroup('state', name).gauge('stateRows', () => (size = measure()).rows);
      metrics.addGroup('state', name).gauge('stateBytes', () => size.bytes);
    };
    const { keyed } = this;
    for (const store of keyed?.stores ?? []) {
      if (store === keyed!.timers) metrics.gauge('timers', () => keyed!.timers.size);
      else reportSize(store.info.name, () => keyed!.measure(store));
    }
    for (const store of this.unkeyed) reportSize(store.info.name, () => store.measure());
  }
}
