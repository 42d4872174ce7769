// What state takes once it is restored. The numbers follow the engine's stores (engine/state) and V8's objects on a
// 64-bit machine; "npm run bench -- estimates" compares them with real restores.
import { unionColumns } from '../columns/codec.ts';
import { type Batch, type Column, nullCount } from '../columns/column.ts';
import { isNumeric } from '../columns/numbers.ts';
import { isKeyed } from '../savepoint/model.ts';
import type { TableShape } from '../savepoint/state-tables.ts';
import { mapValues } from '../schema/json.ts';
import { baseOf, childrenOf, someType, type Type } from '../schema/types.ts';
import { DEFAULT_CACHE_BYTES } from '../size.ts';
import { INLINE_ELEMENTS, isInlineArray } from '../state/inline-arrays.ts';

/** What a restore has worked in is freed, but the process keeps much of it. */
const [SLACK_SHARE, MOST_SLACK] = [0.3, 150e6];

export interface Footprint {
  readonly keys: number;
  readonly rows: number;
  readonly storedBytes: number;
  readonly rawBytes: number;
  /** Estimates of the memory on each backend, without what an empty job takes, and of the level backend's disk. */
  readonly heapBytes: number;
  readonly levelBytes: number;
  readonly levelDiskBytes: number;
  /** Flink's rule: keys × (key + value + 20 bytes). */
  readonly ruleOfThumbBytes: number;
}

/** Sums over one state, all of which grow in step with its keys. */
export class Tally {
  keys = 0;
  rows = 0;
  storedBytes = 0;
  rawBytes = 0;
  /** Once for each key. */
  keyBytes = 0;
  /** Of the values and map keys. */
  valueBytes = 0;
  /** Rows, with each key's rounded up to the block that holds them. */
  blockRows = 0;
  /** Keys with more than one row. */
  pluralKeys = 0;
  objectBytes = 0;

  noteKey(rows: number, keyBytes: number): void {
    this.keys++;
    this.keyBytes += keyBytes;
    this.blockRows += 2 ** (32 - Math.clz32(rows - 1));
    if (rows > 1) this.pluralKeys++;
  }

  times(factor: number): Tally {
    return Object.assign(
      new Tally(),
      Object.fromEntries(Object.entries(this).map(([name, sum]) => [name, sum * factor])),
    );
  }
}

export interface Measured {
  readonly table: TableShape;
  readonly tally: Tally;
  /** The distinct keys of all its operator's states. */
  readonly operatorKeys: number;
}

/** For each state. They share the level backend's cache, and those of an operator its table of keys. */
export function footprints(all: readonly Measured[], parallelism: number | undefined): Footprint[] {
  const needs = all.map((measured) => {
    const { table, tally, operatorKeys } = measured;
    const subtasks = parallelism ?? table.operator.parallelism;
    if (!isKeyed(table.state)) return unkeyedBytes(measured) * (table.state.kind === 'operator-list' ? 1 : subtasks);
    if (tally.keys === 0) return 0;
    const siblings = all.filter(
      (other) => other.table.operator.uid === table.operator.uid && isKeyed(other.table.state),
    );
    const share = tally.keys / siblings.reduce((sum, other) => sum + other.tally.keys, 0);
    const slots = subtasks * 384 * 2 ** Math.max(0, Math.ceil(Math.log2(operatorKeys / subtasks / 384)));
    const keyTable = 21.3 * slots + operatorKeys * (13.5 + tally.keyBytes / tally.keys);
    return share * keyTable + storeBytes(measured, slots);
  });
  const slack = Math.min(SLACK_SHARE, MOST_SLACK / needs.reduce((sum, bytes) => sum + bytes, 0));
  const heaps = needs.map((bytes) => bytes * (1 + slack));
  const keyedHeap = heaps.reduce((sum, bytes, index) => sum + (isKeyed(all[index]!.table.state) ? bytes : 0), 0);
  return all.map(({ table, tally }, index) => {
    const { keys, rows, storedBytes, rawBytes, keyBytes, valueBytes } = tally;
    const [heapBytes, isCached] = [heaps[index]!, isKeyed(table.state)];
    const figures = {
      ...{ keys, rows, storedBytes, rawBytes, heapBytes },
      levelBytes: isCached ? heapBytes * Math.min(1, DEFAULT_CACHE_BYTES / keyedHeap) : heapBytes,
      levelDiskBytes: isCached && keyedHeap > DEFAULT_CACHE_BYTES ? keyBytes + 36 * keys + valueBytes + 8 * rows : 0,
      ruleOfThumbBytes: keyBytes + valueBytes + 20 * keys,
    };
    return mapValues(figures, Math.round) as unknown as Footprint;
  });
}

export function sumOf(parts: readonly Footprint[]): Footprint {
  const names = [
    'keys',
    'rows',
    'storedBytes',
    'rawBytes',
    'heapBytes',
    'levelBytes',
    'levelDiskBytes',
    'ruleOfThumbBytes',
  ] as const;
  return Object.fromEntries(
    names.map((name) => [name, parts.reduce((sum, part) => sum + part[name], 0)]),
  ) as unknown as Footprint;
}

function unkeyedBytes({ table, tally }: Measured): number {
  return tally.objectBytes + tally.rows * (table.state.kind === 'broadcast' ? 112 : 8);
}

function storeBytes({ table: { state }, tally, operatorKeys }: Measured, slots: number): number {
  const ledger = 13 * operatorKeys;
  if (state.kind === 'timers')
    return ledger + 16 * slots + 12 * tally.keys + 200 * tally.pluralKeys + 10 * (tally.rows - tally.keys);
  const own = (state.ttl ? 8 : 0) + (state.windowed ? 16 : 0) + (state.mapKeyType ? 8 : 0);
  const row = own + (isKeptWhole({ state }) ? 8 : 8 * Math.ceil(inlineBytes(state.valueType) / 8));
  if (state.windowed && state.kind === 'list')
    return ledger + 16 * operatorKeys + (row + 48) * tally.keys + 10 * tally.rows + tally.objectBytes;
  const isBlock = state.windowed || state.kind === 'list' || state.kind === 'map';
  return ledger + tally.objectBytes + (isBlock ? 16 * operatorKeys + row * tally.blockRows : (1 + row) * operatorKeys);
}

/** Whether the engine holds each value as an object, rather than taken apart. */
function isKeptWhole({ state }: Pick<TableShape, 'state'>): boolean {
  const grows = someType(state.valueType, ({ kind }) =>
    ['array', 'set', 'map', 'record', 'json', 'bytes'].includes(kind),
  );
  return (
    !isKeyed(state) ||
    (state.kind === 'list' ? state.windowed === true : grows && !['value', 'map'].includes(state.kind))
  );
}

const isTakenApart = ({ kind }: Type) => kind === 'object' || kind === 'tuple' || kind === 'maybe';

function inlineBytes(type: Type): number {
  if (isTakenApart(type))
    return childrenOf(type).reduce((sum, part) => sum + inlineBytes(part), type.kind === 'maybe' ? 4 : 0);
  if (isInlineArray(type)) return 4 + INLINE_ELEMENTS * inlineBytes(type.element);
  return type.kind === 'int32' || type.kind === 'boolean' ? 4 : 8;
}

/** The bytes of the JavaScript values that the engine keeps for a batch. */
export function objectBytesOf(table: TableShape, { columns }: Batch): number {
  const { valueType, mapKeyType, kind } = table.state;
  if (kind === 'timers') return 0;
  const keys = mapKeyType && !isNumeric(mapKeyType) ? valueBytes(mapKeyType, columns.map_key!) : 0;
  return keys + (isKeptWhole(table) ? valueBytes : referredBytes)(valueType, columns.value!);
}

function referredBytes(type: Type, column: Column): number {
  if (isNumeric(type)) return 0;
  if (isInlineArray(type)) return longArrayBytes(column);
  return isTakenApart(type) ? sumOfParts(type, column, referredBytes) : valueBytes(type, column);
}

function longArrayBytes({ length, offsets }: Column): number {
  const [each, member] = COSTS.array!;
  let sum = 0;
  for (let row = 0; row < length; row++) {
    const elements = offsets![row + 1]! - offsets![row]!;
    if (elements > INLINE_ELEMENTS) sum += 8 + each + member! * elements;
  }
  return sum;
}

function sumOfParts(type: Type, column: Column, bytesOf: (type: Type, column: Column) => number): number {
  if (type.kind === 'maybe') return bytesOf(type.inner, type.optional && type.nullable ? column.children![0]! : column);
  const parts = type.kind === 'union' ? unionColumns(type).map((part) => part.type) : childrenOf(type);
  const columns = type.kind === 'record' || type.kind === 'map' ? column.children![0]!.children! : column.children!;
  return parts.reduce((sum, part, index) => sum + bytesOf(part, columns[index]!), 0);
}

/** For each value, and for each member of a collection or byte of a text. */
const COSTS: Partial<Record<Type['kind'], readonly [each: number, member?: number]>> = {
  float64: [16],
  int64: [24],
  uint64: [24],
  decimal: [32],
  date: [112],
  bytes: [210, 1],
  json: [24, 2],
  array: [48, 8],
  set: [110, 30],
  map: [130, 42],
  record: [56, 12],
};

function valueBytes(type: Type, column: Column): number {
  const { length, offsets, children } = column;
  if (type.kind === 'enum') return valueBytes(baseOf(type), column);
  if (type.kind === 'maybe') return sumOfParts(type, column, valueBytes);
  if (type.kind === 'string') return textBytes(offsets!, length);
  const fields = type.kind === 'union' ? type.variants[0]!.fields.length : (children?.length ?? 0);
  const [each, member = 0] = COSTS[type.kind] ?? [children ? (type.kind === 'tuple' ? 48 : 24) + 8 * fields : 0];
  const own = each * (length - nullCount(column)) + member * (offsets?.[length] ?? 0);
  const areUnboxed = type.kind === 'array' && type.element.kind === 'float64';
  return children && !areUnboxed ? own + sumOfParts(type, column, valueBytes) : own;
}

/** V8 shares single letters, copies a short text, and refers to a long one where it was read. */
function textBytes(offsets: Int32Array, length: number): number {
  let sum = 0;
  for (let row = 0; row < length; row++) {
    const bytes = offsets[row + 1]! - offsets[row]!;
    if (bytes > 1) sum += bytes <= 8 ? 24 : bytes <= 12 ? 32 : 32 + bytes;
  }
  return sum;
}
