import type { Batch } from '../columns/column.ts';
import { keyCodec } from '../keys/key-codec.ts';
import { KeyTable } from '../keys/key-table.ts';
import { KeyList } from '../keys/words.ts';
import { ownerOf, type TableShape } from '../savepoint/state-tables.ts';
import type { Field } from '../schema/types.ts';

/** Some columns of each row, as one key. */
export function keysOf({ length, columns }: Batch, fields: readonly Field[]): KeyList {
  const parts = fields.map(({ name, type }) => keyCodec(type).fromColumn(columns[name]!));
  if (parts.length === 1) return parts[0]!;
  const keys = new KeyList(
    length,
    parts.reduce((sum, { end }) => sum + end, 0),
  );
  for (let row = 0; row < length; row++) {
    for (const { words, bounds } of parts) keys.append(words, bounds[row]!, bounds[row + 1]! - bounds[row]!);
    keys.seal();
  }
  return keys;
}

/** Java's hash code of each row's key. */
export function hashCodesOf(batch: Batch, table: TableShape): Int32Array {
  const owner = ownerOf(table);
  const [keys, { hashCode }] = [keysOf(batch, [owner]), keyCodec(owner.type)];
  const codes = new Int32Array(batch.length);
  for (let row = 0; row < codes.length; row++) codes[row] = hashCode(keys);
  return codes;
}

/** Numbers keys from 0, in the order in which they first come. */
export class Numbering {
  private readonly table = new KeyTable({ isInUse: () => true, grow() {} });

  /** Knowing how many keys will be given at most saves growing. */
  constructor(most = 0) {
    this.table.reserve(most);
  }

  get count(): number {
    return this.table.slotCount;
  }

  of(keys: KeyList): Int32Array {
    const numbers = new Int32Array(keys.count);
    this.table.find(keys, numbers);
    return numbers;
  }
}

/** Sorts `rows` by their rank, which is below `ranks`, keeping ties in order. Those of rank `r` end at `ends[r]`. */
export function sortByRank(
  rankOf: Int32Array,
  ranks: number,
  rows?: Int32Array,
): { rows: Int32Array; ends: Int32Array } {
  const ends = new Int32Array(ranks + 1);
  for (let row = 0; row < rankOf.length; row++) ends[rankOf[row]! + 1]!++;
  for (let rank = 1; rank < ranks; rank++) ends[rank]! += ends[rank - 1]!;
  const sorted = new Int32Array(rankOf.length);
  for (let index = 0; index < sorted.length; index++) {
    const row = rows ? rows[index]! : index;
    sorted[ends[rankOf[row]!]!++] = row;
  }
  return { rows: sorted, ends: ends.subarray(0, ranks) };
}
