import { columnCodec } from '../columns/codec.ts';
import { type Batch, viewOf } from '../columns/column.ts';
import { rowEquality } from '../columns/equality.ts';
import { addRowSizes } from '../columns/row-sizes.ts';
import { selectRows } from '../columns/select.ts';
import { stampsOf } from '../savepoint/stamps.ts';
import { ownerOf, type TableShape } from '../savepoint/state-tables.ts';
import { isExpired, type Ttl } from '../state/ttl.ts';
import { toMillis } from '../time.ts';
import { objectBytesOf, Tally } from './footprint.ts';
import { leavesOf } from './leaves.ts';

const HEAVIEST = 5;
const AGES = ['1m', '10m', '1h', '6h', '1d', '7d', '30d', '90d', '365d'].map((age) => toMillis(age, 'An age'));

export interface Amount {
  rows: number;
  /** Before compression. */
  bytes: number;
}

export interface HeavyKey extends Amount {
  readonly key: unknown;
}

/** Measures one state, a batch at a time and in order. In broadcast state map keys count as keys, and in an operator's list subtasks. */
export class StateMeter {
  readonly tally = new Tally();
  readonly heaviest: HeavyKey[] = [];
  readonly fieldBytes = new Map<string, number>();
  readonly groupBytes: Float64Array;
  /** `under` is absent for the oldest. */
  readonly ages: (Amount & { under?: number })[] = [...AGES, undefined].map((under) => ({ under, rows: 0, bytes: 0 }));
  readonly expired: Amount = { rows: 0, bytes: 0 };
  /** The key that the last row had. It may go on in the next batch. */
  private open: Amount & { batch?: Batch; row: number; keyBytes: number } = { rows: 0, bytes: 0, row: 0, keyBytes: 0 };
  private readonly owner;
  private readonly leaves;

  /** Ages are counted, and expiry is judged, at `now`. */
  constructor(
    readonly table: TableShape,
    private readonly ttl: Ttl | undefined,
    private readonly now: number,
  ) {
    this.owner = table.columns.filter(({ name }) => name === ownerOf(table).name);
    this.leaves = leavesOf(table.fields).map((leaf) => ({ ...leaf, columnType: columnCodec(leaf.type).columnType }));
    this.groupBytes = new Float64Array(table.operator.maxParallelism);
  }

  add(batch: Batch): void {
    const { tally, fieldBytes, groupBytes } = this;
    const sizes = new Float64Array(batch.length);
    for (const { name, columnType, of } of this.leaves) {
      const bytes = addRowSizes(of(batch), columnType, sizes);
      fieldBytes.set(name, (fieldBytes.get(name) ?? 0) + bytes);
      tally.rawBytes += bytes;
      if (/^(value|timestamp)\b/.test(name) || (name.startsWith('map_key') && this.table.state.kind === 'map'))
        tally.valueBytes += bytes;
    }
    tally.rows += batch.length;
    tally.objectBytes += objectBytesOf(this.table, batch);
    const groups = batch.columns.key_group && viewOf(Int32Array, batch.columns.key_group.values!);
    if (groups) for (let row = 0; row < batch.length; row++) groupBytes[groups[row]!]! += sizes[row]!;
    if (this.table.state.ttl) this.addAges(stampsOf(batch), sizes);
    this.addKeys(batch, sizes);
  }

  /** Call it after the last batch. */
  endKey(): void {
    const { open, heaviest } = this;
    const { batch, row, rows, bytes } = open;
    if (rows === 0) return;
    open.rows = open.bytes = 0;
    this.tally.noteKey(rows, open.keyBytes);
    if (bytes <= (heaviest[HEAVIEST - 1]?.bytes ?? 0)) return;
    const { name, type } = ownerOf(this.table);
    const [key] = columnCodec(type).decode(selectRows(batch!, this.owner, Int32Array.of(row)).columns[name]!);
    heaviest.push({ key, rows, bytes: Math.ceil(bytes) });
    heaviest.sort((a, b) => b.bytes - a.bytes).splice(HEAVIEST);
  }

  private addKeys(batch: Batch, sizes: Float64Array): void {
    const { open, owner } = this;
    const keySizes = new Float64Array(batch.length);
    addRowSizes(batch.columns[owner[0]!.name]!, owner[0]!.type, keySizes);
    const isSame = rowEquality(owner, batch.columns, batch.columns);
    const goesOn = open.batch && batch.length > 0 && rowEquality(owner, open.batch.columns, batch.columns)(open.row, 0);
    for (let row = 0; row < batch.length; row++) {
      if (row === 0 ? !goesOn : !isSame(row - 1, row)) this.endKey();
      open.batch = batch;
      open.row = row;
      open.keyBytes = keySizes[row]!;
      open.rows++;
      open.bytes += sizes[row]!;
    }
  }

  private addAges(stamps: Float64Array, sizes: Float64Array): void {
    const { ages, expired, ttl, now } = this;
    for (let row = 0; row < stamps.length; row++) {
      let age = 0;
      while (age < AGES.length && now - stamps[row]! >= AGES[age]!) age++;
      ages[age]!.rows++;
      ages[age]!.bytes += sizes[row]!;
      if (!isExpired(stamps[row]!, ttl!, now)) continue;
      expired.rows++;
      expired.bytes += sizes[row]!;
    }
  }
}
