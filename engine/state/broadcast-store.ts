import { columnCodec } from '../../core/columns/codec.ts';
import { DreyError } from '../../core/errors.ts';
import type { Chunk } from '../../core/savepoint/model.ts';
import { type RowCodec, rowCodec, storedFields, weigh } from '../../core/savepoint/tables.ts';
import { type Copy, compileCopy } from '../../core/schema/copy.ts';
import { deepFreeze } from '../../core/state/freeze.ts';
import type { BroadcastState } from '../../core/state/handles.ts';
import { LargeMap } from './large-map.ts';
import { type Keep, Ledger, NO_CHUNK, type StateSize, type StateSnapshot } from './ledger.ts';
import { type MapKeys, mapKeys, type Token } from './map-keys.ts';
import { type OperatorRow, savedRows } from './operator-rows.ts';
import type { OperatorStore } from './operator-store.ts';
import { Expiry, type Scope } from './scope.ts';
import { assertFor, type State } from './store.ts';

/** Small, because records wait while a chunk is made. */
const CHUNK_BYTES = 512 << 10;
/** So many can be left to the snapshot. */
const FEW_ENTRIES = 128;

interface Entry {
  readonly token: Token;
  value: unknown;
  stamp: number;
  /** A value that holds a date or bytes cannot be frozen, and is copied for each reader. */
  isFrozen: boolean;
  /** Its row in the ledger. One that has none is among the unsaved, or has been removed. */
  chunk: number;
  row: number;
}

const REMOVED = -1;

/** Every subtask holds the same entries, so only the first saves them. */
export class BroadcastStore implements OperatorStore, BroadcastState<unknown, unknown> {
  private readonly map = new LargeMap<Token, Entry>();
  private readonly mapKeys: MapKeys;
  private readonly expiry: Expiry | undefined;
  private readonly assertFits: (value: unknown) => void;
  private readonly copy: Copy;
  private readonly codec: RowCodec<OperatorRow>;
  private readonly ledger: Ledger;
  private readonly unsaved: Entry[] = [];
  private bytes = 0;
  private sweeper: Iterator<Entry> | undefined;

  constructor(
    readonly info: State,
    private readonly scope: Scope,
    keep: Keep,
    private readonly isSaved: boolean,
  ) {
    this.mapKeys = mapKeys(info);
    this.expiry = info.ttl && new Expiry(info.ttl, scope);
    this.assertFits = assertFor(info);
    this.copy = compileCopy(info.valueType);
    this.codec = rowCodec(storedFields({}, info));
    this.ledger = new Ledger(info, keep);
  }

  get size(): number {
    if (this.expiry && !this.expiry.ttl.returnExpired) for (const entry of this.map.values()) this.isVisible(entry);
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
    return this.readAll((entry) => [this.mapKeys.keyOf(entry.token), this.readable(entry)]);
  }

  keys(): IterableIterator<unknown> {
    return this.readAll(({ token }) => this.mapKeys.keyOf(token));
  }

  values(): IterableIterator<unknown> {
    return this.readAll((entry) => this.readable(entry));
  }

  isEmpty(): boolean {
    for (const entry of this.map.values()) if (this.expiry?.ttl.returnExpired || this.isVisible(entry)) return false;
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
    const entry = this.map.get(this.mapKeys.tokenOf(key));
    if (entry) this.discard(entry);
  }

  clear(): void {
    this.demandBroadcastSide();
    for (const entry of this.map.values()) this.discard(entry);
  }

  restore(chunks: readonly Chunk[] | undefined): void {
    for (const { map_key, value, last_access } of savedRows(this.info, chunks)) {
      this.set(this.mapKeys.tokenOf(map_key), value, last_access?.getTime() ?? 0);
    }
  }

  *review(isThorough: boolean): Generator<void> {
    for (const { batch, rows } of this.ledger.review(this.expiry, isThorough)) {
      const keys = columnCodec(this.info.mapKeyType!).decode(batch.columns.map_key!);
      for (const row of rows) this.unsave(this.map.get(this.mapKeys.tokenOf(keys[row]))!);
      yield;
    }
  }

  /** Each slice saves more than has been added since the last. */
  *saveAhead(): Generator<void> {
    const { unsaved } = this;
    for (let left = unsaved.length; left > FEW_ENTRIES; ) {
      const target = Math.max(0, 2 * left - unsaved.length);
      do this.saveChunk();
      while (unsaved.length > target);
      left = unsaved.length;
      yield;
    }
  }

  snapshot(): StateSnapshot {
    while (this.unsaved.length > 0) this.saveChunk();
    return this.ledger.snapshot();
  }

  measure(): StateSize {
    return { rows: this.map.size, bytes: this.bytes };
  }

  sweep(effort: number): void {
    if (!this.expiry) return;
    this.sweeper ??= this.map.values();
    for (let visited = 0; visited < effort; visited++) {
      const { done, value } = this.sweeper.next();
      if (done) {
        this.sweeper = undefined;
        return;
      }
      this.isVisible(value);
    }
  }

  private saveChunk(): void {
    const rows: OperatorRow[] = [];
    for (let bytes = 0, entry: Entry | undefined; bytes < CHUNK_BYTES && (entry = this.unsaved.pop()); ) {
      if (entry.chunk !== REMOVED) this.isVisible(entry);
      if (entry.chunk === REMOVED) continue;
      const { token, value, stamp } = entry;
      const row = {
        subtask: 0,
        map_key: this.mapKeys.keyOf(token),
        value,
        last_access: this.expiry && new Date(stamp),
      };
      entry.chunk = this.ledger.next;
      entry.row = rows.push(row) - 1;
      bytes += weigh(row);
    }
    if (rows.length > 0) this.ledger.add(this.codec.encode(rows));
  }

  private set(token: Token, given: unknown, stamp: number): void {
    const value = this.copy(given);
    const isFrozen = deepFreeze(value);
    let entry = this.map.get(token);
    this.bytes += weigh(value) + (entry ? -weigh(entry.value) : weigh(token));
    if (entry) {
      this.unsave(Object.assign(entry, { value, stamp, isFrozen }));
      return;
    }
    this.map.set(token, (entry = { token, value, stamp, isFrozen, chunk: NO_CHUNK, row: 0 }));
    if (this.isSaved) this.unsaved.push(entry);
  }

  private unsave(entry: Entry): void {
    if (entry.chunk === NO_CHUNK) return;
    this.ledger.drop(entry.chunk, entry.row, 1);
    entry.chunk = NO_CHUNK;
    this.unsaved.push(entry);
  }

  private discard(entry: Entry): void {
    if (entry.chunk !== NO_CHUNK) this.ledger.drop(entry.chunk, entry.row, 1);
    entry.chunk = REMOVED;
    this.map.delete(entry.token);
    this.bytes -= weigh(entry.token) + weigh(entry.value);
  }

  private find(key: unknown): Entry | undefined {
    const entry = this.map.get(this.mapKeys.tokenOf(key));
    return entry !== undefined && this.isVisible(entry) ? entry : undefined;
  }

  /** Removes the entry if it has expired. */
  private isVisible(entry: Entry): boolean {
    if (!this.expiry?.hasPassed(entry.stamp)) return true;
    this.discard(entry);
    return this.expiry.ttl.returnExpired;
  }

  private readable({ value, isFrozen }: Entry): unknown {
    return isFrozen ? value : this.copy(value);
  }

  private readAll<T>(pick: (entry: Entry) => T): IterableIterator<T> {
    const picked: T[] = [];
    for (const entry of this.map.values()) if (this.isVisible(entry)) picked.push(pick(entry));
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
