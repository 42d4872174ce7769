import {
  type Batch,
  BYTES_PER_VALUE,
  bitAt,
  type Column,
  type ColumnField,
  type ColumnType,
  childTypes,
  setBit,
} from './column.ts';

/** The rows of all the batches, copied into one. No value is decoded. */
export function concatRows(batches: readonly Batch[], fields: readonly ColumnField[]): Batch {
  const columnsOf = (name: string) => batches.map(({ columns }) => columns[name]!);
  return {
    length: lengthOf(batches),
    columns: Object.fromEntries(fields.map(({ name, type }) => [name, concat(columnsOf(name), type)])),
  };
}

const lengthOf = (parts: readonly { length: number }[]) => parts.reduce((sum, { length }) => sum + length, 0);

function concat(parts: readonly Column[], type: ColumnType): Column {
  const length = lengthOf(parts);
  const validity = parts.some((part) => part.validity) ? joinBits(parts, 'validity') : undefined;
  const children = childTypes(type).map((child, index) =>
    concat(
      parts.map((part) => part.children![index]!),
      child,
    ),
  );
  if ('fields' in type) return { length, validity, children };
  if (type.kind === 'boolean') return { length, validity, values: joinBits(parts, 'values') };
  const width = BYTES_PER_VALUE[type.kind];
  const joinValues = () =>
    joinBytes(parts.map((part) => part.values!.subarray(0, width ? width * part.length : part.offsets![part.length])));
  if (width) return { length, validity, values: joinValues() };
  return {
    length,
    validity,
    offsets: joinOffsets(parts),
    ...('element' in type ? { children } : { values: joinValues() }),
  };
}

/** In memory of its own, so that it is aligned for any view. */
function joinBytes(parts: readonly Uint8Array[]): Uint8Array {
  const joined = Buffer.allocUnsafeSlow(lengthOf(parts));
  let end = 0;
  for (const part of parts) joined.set(part, (end += part.length) - part.length);
  return joined;
}

/** Absent bits are all set. */
function joinBits(parts: readonly Column[], which: 'validity' | 'values'): Uint8Array {
  const joined = new Uint8Array((lengthOf(parts) + 7) >> 3);
  let at = 0;
  for (const { length, [which]: bits } of parts) {
    for (let row = 0; row < length; row++, at++) if (!bits || bitAt(bits, row)) setBit(joined, at);
  }
  return joined;
}

function joinOffsets(parts: readonly Column[]): Int32Array {
  const joined = new Int32Array(lengthOf(parts) + 1);
  let at = 0;
  for (const { length, offsets } of parts) {
    const base = joined[at]!;
    for (let row = 1; row <= length; row++) joined[++at] = base + offsets![row]!;
  }
  return joined;
}
