import { columnCodec } from '../columns/codec.ts';
import type { Batch, ColumnField } from '../columns/column.ts';
import { columnToNumbers, numbersToColumn } from '../columns/numbers.ts';
import { DATE, type Field, INT32, type Type } from '../schema/types.ts';
import { hasDuration } from '../state/ttl.ts';
import { MAX_TIME } from '../time.ts';
import { type DerivedColumn, isKeyed, type OperatorInfo, type StateInfo } from './model.ts';

const DOMAIN: Type = { kind: 'enum', members: ['event', 'processing'] };

/** The columns that are stored for a state, in order. */
export function storedFields({ keyType }: Pick<OperatorInfo, 'keyType'>, state: StateInfo): Field[] {
  const keyed = isKeyed(state);
  const isList = ['list', 'operator-list', 'operator-union'].includes(state.kind);
  const within = {
    window_start: state.windowed && DATE,
    window_end: state.windowed && DATE,
    namespace: state.namespaceType,
  };
  const types: Record<string, Type | false | undefined> =
    state.kind === 'timers'
      ? { key: keyType, domain: DOMAIN, timestamp: DATE, key_group: INT32, ...within }
      : {
          key: keyed && keyType,
          key_group: keyed && INT32,
          subtask: !keyed && INT32,
          ...within,
          position: isList && INT32,
          map_key: state.mapKeyType,
          value: state.valueType,
          last_access: state.ttl && DATE,
        };
  return Object.entries(types).flatMap(([name, type]) => (type ? [{ name, type }] : []));
}

function derivedColumns({ ttl, derived = [] }: StateInfo): readonly DerivedColumn[] {
  if (!hasDuration(ttl)) return derived;
  const of = ({ columns }: Batch) =>
    numbersToColumn(
      'date',
      columnToNumbers('date', columns.last_access!).map((stamp) => Math.min(stamp + ttl.after, MAX_TIME)),
    );
  return [...derived, { name: 'expires_at', type: DATE, of }];
}

/** The columns that readers see: the stored ones, and those that follow from them. */
export function tableFields(operator: OperatorInfo, state: StateInfo): Field[] {
  return [...storedFields(operator, state), ...derivedColumns(state).map(({ name, type }) => ({ name, type }))];
}

/** Adds to a stored batch what `tableFields` adds to its fields. */
export function withDerived(batch: Batch, state: StateInfo): Batch {
  const derived = derivedColumns(state).map(({ name, of }) => [name, of(batch)]);
  return { ...batch, columns: { ...batch.columns, ...Object.fromEntries(derived) } };
}

export function columnFields(fields: readonly Field[]): ColumnField[] {
  return fields.map(({ name, type }) => ({ name, type: columnCodec(type).columnType }));
}

export interface RowCodec<Row> {
  encode(rows: readonly Row[]): Batch;
  decode(batch: Batch): Row[];
}

/** Between batches and one object per row. */
export function rowCodec<Row>(fields: readonly Field[]): RowCodec<Row> {
  const codec = columnCodec({ kind: 'object', fields });
  return {
    encode(rows) {
      const { children } = codec.encode(rows);
      return {
        length: rows.length,
        columns: Object.fromEntries(fields.map(({ name }, index) => [name, children![index]!])),
      };
    },
    decode: ({ length, columns }) =>
      codec.decode({ length, children: fields.map(({ name }) => columns[name]!) }) as Row[],
  };
}

/** Roughly the bytes that a value takes in a column: enough to keep chunks small. */
export function weigh(value: unknown): number {
  if (typeof value === 'string') return 4 + value.length;
  if (typeof value !== 'object' || value === null) return 8;
  if (value instanceof Uint8Array) return 4 + value.length;
  let sum = 8;
  const members = Symbol.iterator in value ? (value as Iterable<unknown>) : Object.values(value);
  for (const member of members) sum += weigh(member);
  return sum;
}
