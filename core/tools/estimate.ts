// The size of a job's state before there is any: one typical key is made up from the schemas, and measured.
import { isKeyed, storedInfo } from '../savepoint/model.ts';
import type { DeclaredOperator } from '../savepoint/restore-plan.ts';
import { stateTables, type TableShape, tableOf } from '../savepoint/state-tables.ts';
import { rowCodec } from '../savepoint/tables.ts';
import { formatDecimal } from '../schema/decimal.ts';
import { type Type, withoutHooks } from '../schema/types.ts';
import { emptySavepoint } from './bootstrap.ts';
import { checkCounts, type Projection, projected } from './size.ts';
import { StateMeter } from './state-meter.ts';

const [TEXT_BYTES, ELEMENTS, COMPRESSION] = [16, 8, 0.5];

export interface EstimateOptions {
  /** For each keyed operator. */
  readonly keys: number;
  readonly parallelism?: number;
}

export interface Estimate extends Projection {
  readonly assumptions: string;
}

export function estimateSize(job: readonly DeclaredOperator[], options: EstimateOptions): Estimate {
  const { keys, parallelism } = checkCounts({ ...options, keys: options.keys ?? Number.NaN });
  const counted = stateTables(emptySavepoint('', job)).filter(
    ({ operator, state }) => isKeyed(state) && (state.kind !== 'timers' || operator.role !== 'process'),
  );
  const measured = counted.map(({ operator, state }) => {
    const table = tableOf({ ...operator, keyType: withoutHooks(operator.keyType!) }, storedInfo(state));
    return { table, tally: typicalKey(table), operatorKeys: 1 };
  });
  const assumptions = `Texts have ${TEXT_BYTES} bytes and collections ${ELEMENTS} elements, every key has every state and one window, and compression halves the bytes. Timers that the job sets, and state without keys, are not counted.`;
  return { ...projected(measured, keys, parallelism), assumptions };
}

function typicalKey(table: TableShape) {
  const { state, fields } = table;
  const meter = new StateMeter(table, state.ttl, 0);
  const rows = new Array(state.kind === 'list' || state.kind === 'map' ? ELEMENTS : 1).fill(
    typical({ kind: 'object', fields }),
  );
  meter.add(rowCodec(fields).encode(rows));
  meter.endKey();
  meter.tally.storedBytes = COMPRESSION * meter.tally.rawBytes;
  return meter.tally;
}

/** A collection is given as a list, since a column takes its members as they come, equal or not. */
function typical(type: Type): unknown {
  const several = (member: Type) => new Array(ELEMENTS).fill(typical(member));
  switch (type.kind) {
    case 'string':
    case 'json':
      return 'x'.repeat(TEXT_BYTES);
    case 'bytes':
      return new Uint8Array(TEXT_BYTES);
    case 'int64':
    case 'uint64':
      return 0n;
    case 'decimal':
      return formatDecimal(0n, type.scale);
    case 'enum':
      return type.members[0];
    case 'maybe':
      return typical(type.inner);
    case 'union':
      return typical(type.variants[0]!);
    case 'object':
      return Object.fromEntries(type.fields.map((field) => [field.name, typical(field.type)]));
    case 'tuple':
      return type.items.map(typical);
    case 'array':
    case 'set':
      return several(type.element);
    case 'map':
      return several({ kind: 'tuple', items: [type.key, type.value] });
    case 'record':
      return Object.fromEntries(
        several(type.value).map((value, index) => [String(index).padEnd(TEXT_BYTES, 'x'), value]),
      );
    default:
      return 0;
  }
}
