// Serializers under the names that a Java programmer knows their types by.
import type { Snapshot } from '../serializers/snapshot.ts';
import type { SqlType } from '../serializers/sql-types.ts';

/** A snapshot does not tell `int` from `Integer`. */
const PRIMITIVE = /^(Boolean|Byte|Short|Char|Int|Long|Float|Double)(PrimitiveArray)?$/;

const NAMES = new Map(
  Object.entries({
    BigDec: 'BigDecimal',
    BigInt: 'BigInteger',
    StringArray: 'String[]',
    SqlDate: 'java.sql.Date',
    SqlTime: 'java.sql.Time',
    SqlTimestamp: 'java.sql.Timestamp',
    JavaEither: 'Either',
    ScalaOption: 'Option',
    VoidNamespace: 'no window',
  }),
);

export function javaTypeOf({ kind, className, javaClass, nested, layout }: Snapshot): string {
  const [, primitive, array] = PRIMITIVE.exec(kind) ?? [];
  if (primitive) return `${primitive.toLowerCase()}${array ? '[]' : ''}`;
  const parts = layout?.sqlTypes?.map(sqlTypeName) ?? (kind === 'Pojo' ? [] : nested.map(javaTypeOf));
  if (kind === 'unknown') return className.replace(/\$\w*Snapshot$/, '') || 'an unknown type';
  if (kind === 'Kryo') return `${javaClass} (by Kryo)`;
  if (kind === 'Avro') return `${javaClass ?? 'a record'} (by Avro)`;
  if (kind === 'GenericArray') return `${parts[0]}[]`;
  if (kind === 'Nullable') return `nullable ${parts[0]}`;
  const name = kind === 'Tuple' ? `Tuple${parts.length}` : (javaClass ?? NAMES.get(kind) ?? kind);
  return parts.length > 0 ? `${name}<${parts.join(', ')}>` : name;
}

export function sqlTypeName({ root, precision, scale, parts }: SqlType): string {
  if (parts.length > 0) return `${root}<${parts.map(sqlTypeName).join(', ')}>`;
  return root === 'DECIMAL'
    ? `${root}(${precision}, ${scale})`
    : root.startsWith('TIME')
      ? `${root}(${precision})`
      : root;
}
