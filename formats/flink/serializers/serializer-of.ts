import { childrenOf, MAX_TYPE_DEPTH, type Type } from '../../../core/schema/types.ts';
import { avro } from './avro.ts';
import { BIG_DECIMAL, BIG_INTEGER } from './big-numbers.ts';
import { list, map } from './collections.ts';
import { choiceOf, flagged, recordOf, required, tuple, unhashed } from './composites.ts';
import { type PojoClass, pojo } from './pojo.ts';
import {
  BOOLEAN,
  BYTE,
  BYTES,
  CHAR,
  DOUBLE,
  enumeration,
  FLOAT,
  INT,
  JAVA_STRING,
  LONG,
  nothing,
  opaque,
  SHORT,
  STRING_VALUE,
  UTF8,
} from './primitives.ts';
import { maskedList, row } from './row.ts';
import { sqlSerializer, untypedRow } from './row-data.ts';
import type { Serializer } from './serializer.ts';
import type { Snapshot, Subclass } from './snapshot.ts';
import { DATE, INSTANT, LOCAL_DATE, LOCAL_DATE_TIME, LOCAL_TIME, SQL_TIMESTAMP } from './times.ts';
import { Undecodable } from './values.ts';

export { valueSerializer } from './values.ts';
export { opaque };

/** Gives a user's decoder for a snapshot, if there is one. */
export type OwnSerializers = (snapshot: Snapshot) => Serializer | undefined;

/** If any part cannot be decoded, the whole value is opaque. */
export function serializerOf(snapshot: Snapshot, own?: OwnSerializers): Serializer {
  return new Assembly(own, false).whole(snapshot);
}

/** The same for the key of a keyed stream, which is never null, and whose rows are tuples with no `_kind`. */
export function keySerializerOf(snapshot: Snapshot, own?: OwnSerializers): Serializer {
  return required(new Assembly(own, true).whole(snapshot));
}

const PRIMITIVES: [string, Serializer][] = Object.entries({
  Boolean: BOOLEAN,
  Byte: BYTE,
  Short: SHORT,
  Char: CHAR,
  Int: INT,
  Long: LONG,
  Float: FLOAT,
  Double: DOUBLE,
});

const SIMPLE = new Map<string, Serializer>([
  ...PRIMITIVES,
  ...PRIMITIVES.map(([kind, serializer]) => [`${kind}PrimitiveArray`, list(serializer)] as const),
  ...PRIMITIVES.map(([kind, serializer]) => [`${kind}Value`, unhashed(serializer)] as const),
  ...Object.entries<Serializer>({
    BytePrimitiveArray: BYTES,
    String: JAVA_STRING,
    StringArray: list(JAVA_STRING),
    StringValue: STRING_VALUE,
    StringData: UTF8,
    RawValueData: BYTES,
    BigInt: BIG_INTEGER,
    BigDec: BIG_DECIMAL,
    Date: DATE,
    SqlDate: DATE,
    SqlTime: DATE,
    SqlTimestamp: SQL_TIMESTAMP,
    Instant: INSTANT,
    LocalDate: LOCAL_DATE,
    LocalTime: LOCAL_TIME,
    LocalDateTime: LOCAL_DATE_TIME,
    TimeWindow: recordOf({ start: LONG, end: LONG }),
    CountWindow: recordOf({ id: LONG }),
    GlobalWindow: nothing([0]),
    VoidNamespace: nothing([0]),
    Void: nothing([0]),
    Null: nothing([0]),
    Unit: nothing([0]),
    Tuple0: nothing([42], 0),
  }),
]);

/** Tables put a value inside a few more levels. */
const MAX_DEPTH = MAX_TYPE_DEPTH - 4;

const depthOf = (type: Type): number => childrenOf(type).reduce((most, part) => Math.max(most, depthOf(part)), 0) + 1;

class Assembly {
  /** The fields that lead to the part at hand. It stays as it is when a part is undecodable. */
  private readonly path: string[] = [];

  constructor(
    private readonly own: OwnSerializers | undefined,
    private readonly isKey: boolean,
  ) {}

  whole(snapshot: Snapshot): Serializer {
    try {
      const serializer = this.own?.(snapshot) ?? this.builtIn(snapshot);
      return depthOf(serializer.type) > MAX_DEPTH ? opaque(`a type more than ${MAX_DEPTH} levels deep`) : serializer;
    } catch (error) {
      if (!(error instanceof Undecodable)) throw error;
      return opaque(this.path.length > 0 ? `${error.message} in the field ${this.path.join('.')}` : error.message);
    }
  }

  private part(snapshot: Snapshot, field?: string): Serializer {
    if (field !== undefined) this.path.push(field);
    const serializer = this.own?.(snapshot) ?? this.builtIn(snapshot);
    if (serializer.takesRest) throw new Undecodable(serializer.opaque ?? describe(snapshot));
    if (field !== undefined) this.path.pop();
    return serializer;
  }

  private builtIn(snapshot: Snapshot): Serializer {
    const { kind, nested, javaClass = '', layout = {} } = snapshot;
    const part = (index: number, field?: string) => this.part(nested[index]!, field);
    const fields = () => nested.map((_, index) => part(index, `f${index}`));
    switch (kind) {
      case 'List':
      case 'ArrayList':
        return list(part(0));
      case 'LinkedList':
        return layout.hasNullMask ? maskedList(part(0)) : list(part(0));
      case 'Set':
        return list(flagged(part(0), true));
      case 'GenericArray':
      case 'Traversable':
        return list(flagged(part(0), false));
      case 'Map':
      case 'SortedMap':
        return map(part(0), flagged(part(1), true));
      case 'NullAwareMap':
        return map(flagged(part(0), true), flagged(part(1), true));
      case 'Nullable':
        return flagged(part(0), true, layout.padding);
      case 'ScalaOption':
        // Some(None) is not None.
        return unhashed(flagged(nested[0]!.kind === kind ? recordOf({ some: part(0) }) : part(0), false));
      case 'Tuple':
        return tuple(fields());
      case 'ScalaCaseClass':
      case 'Tuple2CaseClass':
        return unhashed(tuple(fields()));
      case 'Row':
        return row(fields(), layout.hasRowKind!, this.isKey);
      case 'Pojo': {
        const subclasses = (all: readonly Subclass[]) =>
          all.map(({ name, snapshot }) => this.pojoClass(name, snapshot));
        return pojo(this.pojoClass(javaClass, snapshot), subclasses(snapshot.registered!), subclasses(snapshot.seen!));
      }
      case 'Enum':
      case 'ScalaEnum':
        return enumeration(javaClass, layout.constants!);
      case 'Either':
      case 'JavaEither':
      case 'ScalaEither':
        return choiceOf({ left: part(0, 'left'), right: part(1, 'right') }, [1, 0]);
      case 'ScalaTry':
        return choiceOf({ success: part(0, 'success'), failure: part(1, 'failure') }, [1, 0]);
      case 'Union':
        return choiceOf({ one: part(0, 'one'), two: part(1, 'two') }, [1, 2]);
      case 'Ttl':
        return recordOf({ last_access: part(0), value: part(1) });
      case 'BufferEntry':
        return recordOf({ joined: BOOLEAN, element: part(0) });
      case 'StreamElement':
        // Its type holds its part twice, so each one inside another would double the size.
        return nested[0]!.bytes.includes('StreamElementSerializer') ? opaque(kind) : streamElement(part(0));
      case 'External':
      case 'ListView':
      case 'MapView':
        return unhashed(part(0));
      case 'Avro':
        return avro(layout.avroSchema!);
      case 'RowData':
      case 'ArrayData':
      case 'MapData':
      case 'Decimal':
      case 'TimestampData':
        return sqlSerializer(kind, layout.sqlTypes!, this.isKey);
      case 'BinaryRowData':
        return untypedRow(layout.arity!);
      default:
        return SIMPLE.get(kind) ?? opaque(describe(snapshot));
    }
  }

  private pojoClass(name: string, snapshot: Snapshot): PojoClass {
    if (snapshot.kind !== 'Pojo') throw new Undecodable(describe(snapshot));
    const members = snapshot.fieldNames!.map((field, index) => ({
      name: field,
      serializer: this.part(snapshot.nested[index]!, field),
    }));
    return { name, members };
  }
}

/** What waits in an asynchronous operator, or in a window that has an evictor. */
function streamElement(value: Serializer): Serializer {
  return choiceOf({ record: recordOf({ timestamp: LONG, value }), untimed: value, watermark: LONG }, [0, 1, 2]);
}

function describe({ kind, className, javaClass }: Snapshot): string {
  if (kind === 'unknown') return className || 'a serializer that follows an unknown one';
  const name = kind === 'Java' ? 'Java serialization' : kind;
  return javaClass ? `${name} (${javaClass})` : name;
}
