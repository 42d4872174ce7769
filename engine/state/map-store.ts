import { columnCodec } from '../../core/columns/codec.ts';
import type { Batch, Column } from '../../core/columns/column.ts';
import { isNumeric } from '../../core/columns/numbers.ts';
import type { StateInfo } from '../../core/savepoint/model.ts';
import type { MapState } from '../../core/state/handles.ts';
import { BlockStore } from './block-store.ts';
import { LargeMap } from './large-map.ts';
import { type MapKeys, mapKeys, type Token } from './map-keys.ts';
import { RefColumn } from './ref-column.ts';
import type { Scope } from './scope.ts';
import type { KeyedStore } from './store.ts';

/** Up to this many entries, a scan of adjacent rows beats an index. */
const SCAN_LIMIT = 24;
const ABSENT = -1;

/** Each row has its key's token, in its own cell if that is a number and in its own reference otherwise. */
export class MapStore extends BlockStore implements KeyedStore, MapState<unknown, unknown> {
  private readonly mapKeys: MapKeys;
  private readonly keyColumns = columnCodec(this.info.mapKeyType!);
  /** For large maps, the position of each token. Built when first needed, and dropped when rows shift. */
  private readonly indexes = new RefColumn<LargeMap<Token, number>>();

  constructor(info: StateInfo, scope: Scope) {
    const keys = mapKeys(info);
    super(info, scope, keys.areNumbers ? { ownCells: 1 } : { ownRefs: 1 });
    this.mapKeys = keys;
  }

  get(key: unknown): unknown {
    const slot = this.scope.currentSlot();
    const position = this.find(slot, this.mapKeys.tokenOf(key));
    if (position === ABSENT) return undefined;
    const row = this.rowOf(slot, position);
    if (!this.isExpired(row)) return this.readLive(row);
    const last = this.readExpired(row);
    this.removeAt(slot, position);
    return last;
  }

  contains(key: unknown): boolean {
    const slot = this.scope.currentSlot();
    const position = this.find(slot, this.mapKeys.tokenOf(key));
    if (position === ABSENT || this.expiry === undefined) return position !== ABSENT;
    const isVisible = this.expiry.ttl.returnExpired || !this.isExpired(this.rowOf(slot, position));
    this.get(key); // it counts as a read
    return isVisible;
  }

  put(key: unknown, value: unknown): void {
    const slot = this.scope.currentSlot();
    const token = this.mapKeys.tokenOf(key);
    this.assertFits(value);
    const position = this.find(slot, token);
    const row = position === ABSENT ? this.append(slot) : this.rowOf(slot, position);
    if (position === ABSENT) {
      this.setToken(row, token);
      this.indexes.get(slot)?.set(token, this.count(slot) - 1);
    }
    this.rows.write(row, value);
    this.marks.set(slot);
    if (this.expiry !== undefined) this.stamp(row, position === ABSENT ? undefined : this.stampOf(row));
  }

  putAll(entries: Iterable<readonly [unknown, unknown]>): void {
    for (const [key, value] of entries) this.put(key, value);
  }

  remove(key: unknown): void {
    const slot = this.scope.currentSlot();
    const position = this.find(slot, this.mapKeys.tokenOf(key));
    if (position !== ABSENT) this.removeAt(slot, position);
  }

  entries(): IterableIterator<[unknown, unknown]> {
    return this.readAll((row, value) => [this.keyAt(row), value]);
  }

  keys(): IterableIterator<unknown> {
    return this.readAll((row) => this.keyAt(row));
  }

  values(): IterableIterator<unknown> {
    return this.readAll((_, value) => value);
  }

  override forget(slot: number): void {
    this.dropIndex(slot);
    super.forget(slot);
  }

  override expire(slot: number): void {
    for (let position = this.count(slot) - 1; position >= 0; position--) {
      if (this.isExpired(this.rowOf(slot, position))) this.removeAt(slot, position);
    }
  }

  columns(slots: Int32Array, positions: Int32Array): Record<string, Column> {
    const rows = this.rowsAt(slots, positions);
    const type = this.info.mapKeyType!;
    const keys =
      this.mapKeys.areNumbers && isNumeric(type)
        ? this.rows.layout.cell(this.ownCell, type.kind).gather(rows)
        : this.keyColumns.encode(Array.from(rows, (row) => this.keyAt(row)));
    return { map_key: keys, ...this.valueColumns(rows) };
  }

  load(slots: Int32Array, batch: Batch): void {
    const keys = this.keyColumns.decode(batch.columns.map_key!);
    for (const [index, row] of this.loadRows(slots, batch).entries())
      this.setToken(row, this.mapKeys.tokenOf(keys[index]));
    for (const slot of slots) this.dropIndex(slot);
  }

  /** Reads everything at once, so that the map may change during the iteration. */
  private readAll<T>(pick: (row: number, value: unknown) => T): IterableIterator<T> {
    const slot = this.scope.currentSlot();
    const start = this.rowOf(slot, 0);
    const picked: T[] = [];
    for (let row = start; row < start + this.count(slot); row++) {
      if (!this.isExpired(row)) picked.push(pick(row, this.readLive(row)));
      else if (this.expiry!.ttl.returnExpired) picked.push(pick(row, this.rows.read(row)));
    }
    if (this.expiry !== undefined) this.expire(slot);
    return picked.values();
  }

  private find(slot: number, token: Token): number {
    const length = this.count(slot);
    if (length > SCAN_LIMIT) return (this.indexes.get(slot) ?? this.buildIndex(slot)).get(token) ?? ABSENT;
    const start = this.rowOf(slot, 0);
    if (this.mapKeys.areNumbers)
      return findNumber(
        this.rows.numbers,
        start * this.rows.width + this.ownCell,
        this.rows.width,
        length,
        token as number,
      );
    for (let position = 0; position < length; position++) if (this.tokenAt(start + position) === token) return position;
    return ABSENT;
  }

  private buildIndex(slot: number): LargeMap<Token, number> {
    const index = new LargeMap<Token, number>();
    for (let position = 0; position < this.count(slot); position++)
      index.set(this.tokenAt(this.rowOf(slot, position)), position);
    this.indexes.set(slot, index);
    return index;
  }

  private dropIndex(slot: number): void {
    if (this.indexes.get(slot)) this.indexes.set(slot, undefined);
  }

  /** The last entry takes the place of the one that goes. */
  private removeAt(slot: number, position: number): void {
    const last = this.count(slot) - 1;
    const [row, lastRow] = [this.rowOf(slot, position), this.rowOf(slot, last)];
    if (last === 0) this.dropIndex(slot);
    this.indexes.get(slot)?.set(this.tokenAt(lastRow), position);
    this.indexes.get(slot)?.delete(this.tokenAt(row));
    this.rows.move(lastRow, row, 1);
    this.resize(slot, last);
  }

  private keyAt(row: number): unknown {
    return this.mapKeys.keyOf(this.tokenAt(row));
  }

  private tokenAt(row: number): Token {
    const { rows } = this;
    return (
      this.mapKeys.areNumbers ? rows.numbers[row * rows.width + this.ownCell] : rows.refs.get(row * rows.refWidth)
    ) as Token;
  }

  private setToken(row: number, token: Token): void {
    const { rows } = this;
    if (this.mapKeys.areNumbers) rows.numbers[row * rows.width + this.ownCell] = token as number;
    else rows.refs.set(row * rows.refWidth, token);
  }
}

function findNumber(numbers: Float64Array, first: number, stride: number, length: number, wanted: number): number {
  for (let position = 0; position < length; position++)
    if (numbers[first + position * stride] === wanted) return position;
  return ABSENT;
}
