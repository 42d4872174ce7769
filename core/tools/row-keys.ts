import { type Batch, viewOf } from '../columns/column.ts';
import { DreyError } from '../errors.ts';
import { anyKeyCodec } from '../keys/key-codec.ts';
import { keyGroupOf } from '../keys/key-groups.ts';
import { KeyTable } from '../keys/key-table.ts';
import { KeyList } from '../keys/words.ts';
import { isKeyed } from '../savepoint/model.ts';
import { ownerOf, type TableShape } from '../savepoint/state-tables.ts';
import type { Field } from '../schema/types.ts';

/** Some columns of each row, as one key. */
export function keysOf({ length, columns }: Batch, fields: readonly Field[]): KeyList {
  const parts = fields.map(({ name, type }) => anyKeyCodec(type).fromColumn(columns[name]!));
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

/** For each row, a hash that equal keys share, and the key group that its key belongs in. */
export function placesOf(batch: Batch, table: TableShape): { codes: Int32Array; groups: Int32Array } {
  const { keyHash, maxParallelism } = table.operator;
  if (!isKeyed(table.state)) return { codes: hashCodesOf(batch, table), groups: new Int32Array(batch.length) };
  const codes = typeof keyHash === 'function' ? keyHash(batch.columns.key!) : hashCodesOf(batch, table);
  if (keyHash !== 'unknown') return { codes, groups: codes.map((code) => keyGroupOf(code, maxParallelism)) };
  if (batch.length > 0 && !batch.columns.key_group) throw groupsUnknown(table, 'add keys to');
  return { codes, groups: viewOf(Int32Array, batch.columns.key_group?.values ?? codes).subarray(0, batch.length) };
}

export function groupsUnknown({ name }: TableShape, action: string): DreyError {
  return new DreyError(
    'INVALID_OPTION',
    `Cannot ${action} "${name}": its keys' groups follow from a hashCode in the job's own code.`,
    {
      hint: 'The rows of keys that are there can be changed or deleted, and the max parallelism must stay.',
    },
  );
}

function hashCodesOf(batch: Batch, table: TableShape): Int32Array {
  const owner = ownerOf(table);
  const [keys, { hashCode }] = [keysOf(batch, [owner]), anyKeyCodec(owner.type)];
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
