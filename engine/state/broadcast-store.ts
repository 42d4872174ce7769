import { DreyError } from '../../core/errors.ts';
import type { Chunk, StateDraft } from '../../core/savepoint/model.ts';
import { weigh } from '../../core/savepoint/tables.ts';
import { type Copy, compileCopy } from '../../core/schema/copy.ts';
import { deepFreeze } from '../../core/state/freeze.ts';
import type { BroadcastState } from '../../core/state/handles.ts';
import { type MapKeys, mapKeys, type Token } from './map-keys.ts';
import { batchesOf, type OperatorRow, savedRows } from './operator-rows.ts';
import type { OperatorStore } from './operator-store.ts';
import { Expiry, type Scope } from './scope.ts';
import { assertFor, type State, type StateSize } from './store.ts';

/** An entry is never changed, only replaced, so a snapshot need only list them. */
interface Entry {
  readonly value: unknown;
  readonly stamp: number;
  /** A value that holds a date or bytes cannot be frozen, and is copied for each reader. */
  readonly isFrozen: boolean;
}

export class BroadcastStore implements OperatorStore, BroadcastState<unknown, unknown> {
  private readonly map = new Map<Token, Entry>();
  private readonly mapKeys: MapKeys;
  private readonly expiry: Expiry | undefined;
  private readonly assertFits: (value: unknown) => void;
  private readonly copy: Copy;
  private sweeper: Iterator<[Token, Entry]> | undefined;

  constructor(
    readonly info: State,
    private readonly scope: Scope,
  ) {
    this.mapKeys = mapKeys(info);
    this.expiry = info.ttl && new Expiry(info.ttl, scope);
    this.assertFits = assertFor(info);
    this.copy = compileCopy(info.valueType);
  }

  get size(): number {
    if (this.expiry && !this.expiry.ttl.returnExpired) this.sweepAll();
    return this.map.size;
  }

  get(key: unknown): unknown {
    const entry = this.find(key);
    return entry && this.readable(entry);
  }

  contains(key: unknown): boolean {
    return this.find(key) !== undefined;
  }

  entries(): IterableIterator<[unknown, unknown]> {
    return this.readAll((token, entry) => [this.mapKeys.keyOf(token), this.readable(entry)]);
  }

  keys(): IterableIterator<unknown> {
    return this.readAll((token) => this.mapKeys.keyOf(token));
  }

  values(): IterableIterator<unknown> {
    return this.readAll((_, entry) => this.readable(entry));
  }

  isEmpty(): boolean {
    for (const [token, entry] of this.map) {
      if (this.expiry?.ttl.returnExpired || this.isVisible(token, entry)) return false;
    }
    return true;
  }

  put(key: unknown, value: unknown): void {
    this.demandBroadcastSide();
    const token = this.mapKeys.tokenOf(key);
    this.assertFits(value);
    this.set(token, value, this.expiry?.stamp(this.map.get(token)?.stamp) ?? 0);
  }

  putAll(entries: Iterable<readonly [unknown, unknown]>): void {
    for (const [key, value] of entries) this.put(key, value);
  }

  remove(key: unknown): void {
    this.demandBroadcastSide();
    this.map.delete(this.mapKeys.tokenOf(key));
  }

  clear(): void {
    this.demandBroadcastSide();
    this.map.clear();
  }

  restore(chunks: readonly Chunk[] | undefined): void {
    for (const { map_key, value, last_access } of savedRows(this.info, chunks)) {
      this.set(this.mapKeys.tokenOf(map_key), value, last_access?.getTime() ?? 0);
    }
  }

  snapshot(subtask: number): StateDraft {
    this.sweepAll();
    return {
      ...this.info,
      batches: batchesOf(this.info, this.rows(subtask, [...this.map.keys()], [...this.map.values()])),
    };
  }

  measure(): StateSize {
    let bytes = 0;
    for (const [token, { value }] of this.map) bytes += weigh(token) + weigh(value);
    return { rows: this.map.size, bytes };
  }

  sweep(effort: number): void {
    if (!this.expiry) return;
    this.sweeper ??= this.map.entries();
    for (let visited = 0; visited < effort; visited++) {
      const { done, value } = this.sweeper.next();
      if (done) {
        this.sweeper = undefined;
        return;
      }
      this.isVisible(...value);
    }
  }

  private sweepAll(): void {
    this.sweeper = undefined;
    this.sweep(Infinity);
  }

  private *rows(subtask: number, tokens: readonly Token[], entries: readonly Entry[]): Generator<OperatorRow> {
    for (const [index, { value, stamp }] of entries.entries()) {
      yield {
        subtask,
        map_key: this.mapKeys.keyOf(tokens[index]!),
        value,
        last_access: this.expiry && new Date(stamp),
      };
    }
  }

  private set(token: Token, given: unknown, stamp: number): void {
    const value = this.copy(given);
    this.map.set(token, { value, stamp, isFrozen: deepFreeze(value) });
  }

  private find(key: unknown): Entry | undefined {
    const token = this.mapKeys.tokenOf(key);
    const entry = this.map.get(token);
    return entry !== undefined && this.isVisible(token, entry) ? entry : undefined;
  }

  /** Removes the entry if it has expired. */
  private isVisible(token: Token, entry: Entry): boolean {
    if (!this.expiry?.hasPassed(entry.stamp)) return true;
    this.map.delete(token);
    return this.expiry.ttl.returnExpired;
  }

  private readable({ value, isFrozen }: Entry): unknown {
    return isFrozen ? value : this.copy(value);
  }

  private readAll<T>(pick: (token: Token, entry: Entry) => T): IterableIterator<T> {
    const picked: T[] = [];
    for (const [token, entry] of this.map) if (this.isVisible(token, entry)) picked.push(pick(token, entry));
    return picked.values();
  }

  private demandBroadcastSide(): void {
    if (this.scope.isBroadcastSide) return;
    throw new DreyError(
      'INVALID_JOB',
      `broadcast state "${this.info.name}" was written outside processBroadcastElement.`,
      {
        hint: 'Only the broadcast side writes it, so that all subtasks hold the same. Use keyed or operator state here.',
      },
    );
  }
}
