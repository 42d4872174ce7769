import type { Chunk } from '../../core/savepoint/model.ts';
import { weigh } from '../../core/savepoint/tables.ts';
import { type Copy, compileCopy } from '../../core/schema/copy.ts';
import type { ListState } from '../../core/state/handles.ts';
import type { Keep, StateSize, StateSnapshot } from './ledger.ts';
import { listSnapshot, savedRows } from './operator-rows.ts';
import { assertFor, type State } from './store.ts';

/** State that belongs to a subtask. It is in memory whatever the backend. */
export interface OperatorStore {
  readonly info: State;
  restore(chunks: readonly Chunk[] | undefined): void;
  review?(isThorough: boolean): Generator<void>;
  saveAhead?(): Generator<void>;
  snapshot(): StateSnapshot;
  measure(): StateSize;
  /** Looks at about `effort` entries, and removes those that have expired. */
  sweep?(effort: number): void;
}

/** Operator list and union state. They differ only in which rows a restore gives to a subtask. */
export class OperatorListStore implements OperatorStore, ListState<unknown> {
  private values: unknown[] = [];
  private readonly assertFits: (value: unknown) => void;
  private readonly copy: Copy;

  constructor(
    readonly info: State,
    private readonly keep: Keep,
    private readonly subtask: number,
  ) {
    this.assertFits = assertFor(info);
    this.copy = compileCopy(info.valueType);
  }

  get(): unknown[] {
    return this.values.map((value) => this.copy(value));
  }

  add(value: unknown): void {
    this.values.push(this.admit(value));
  }

  addAll(values: Iterable<unknown>): void {
    for (const value of Array.from(values, this.admit)) this.values.push(value);
  }

  update(values: Iterable<unknown>): void {
    this.values = Array.from(values, this.admit);
  }

  isEmpty(): boolean {
    return this.values.length === 0;
  }

  clear(): void {
    this.values = [];
  }

  restore(chunks: readonly Chunk[] | undefined): void {
    this.values = Array.from(savedRows(this.info, chunks), (row) => row.value);
  }

  snapshot(): StateSnapshot {
    return listSnapshot(this.info, this.keep, this.subtask, this.values);
  }

  measure(): StateSize {
    return { rows: this.values.length, bytes: weigh(this.values) };
  }

  private readonly admit = (value: unknown): unknown => {
    this.assertFits(value);
    return this.copy(value);
  };
}
