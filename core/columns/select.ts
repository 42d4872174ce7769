import {
  type Batch,
  BYTES_PER_VALUE,
  bitAt,
  bytesOf,
  type Column,
  type ColumnField,
  type ColumnType,
  packBits,
  viewOf,
} from './column.ts';

/** The numbers below `length` that `keep` accepts. */
export function rowsWhere(length: number, keep: (row: number) => boolean): Int32Array {
  const rows = new Int32Array(length);
  let count = 0;
  for (let row = 0; row < length; row++) {
    rows[count] = row;
    count += Number(keep(row)); // a branch here could not be predicted
  }
  return rows.subarray(0, count);
}

/** Some rows of a batch, in the order given. No value is decoded. */
export function selectRows(batch: Batch, fields: readonly ColumnField[], rows: Int32Array): Batch {
  const columns = fields.map(({ name, type }) => [name, select(batch.columns[name]!, type, rows)]);
  return { length: rows.length, columns: Object.fromEntries(columns) };
}

function select(column: Column, type: ColumnType, rows: Int32Array): Column {
  const { values, offsets, children } = column;
  const selectBits = (bits: Uint8Array) => packBits(rows.length, (index) => bitAt(bits, rows[index]!));
  const shell = { length: rows.length, validity: column.validity && selectBits(column.validity) };
  if ('fields' in type) {
    return { ...shell, children: type.fields.map((field, index) => select(children![index]!, field.type, rows)) };
  }
  if (type.kind === 'boolean') return { ...shell, values: selectBits(values!) };
  const width = BYTES_PER_VALUE[type.kind];
  if (width !== undefined) return { ...shell, values: selectWords(viewOf(Int32Array, values!), width / 4, rows) };

  const ends = selectOffsets(offsets!, rows);
  if ('element' in type) {
    return { ...shell, offsets: ends, children: [select(children![0]!, type.element, members(offsets!, rows, ends))] };
  }
  return { ...shell, offsets: ends, values: selectBytes(values!, offsets!, rows, ends) };
}

function selectWords(words: Int32Array, width: number, rows: Int32Array): Uint8Array {
  const selected = new Int32Array(rows.length * width);
  for (let word = 0; word < width; word++) {
    for (let index = 0; index < rows.length; index++)
      selected[index * width + word] = words[rows[index]! * width + word]!;
  }
  return bytesOf(selected);
}

function selectOffsets(offsets: Int32Array, rows: Int32Array): Int32Array {
  const ends = new Int32Array(rows.length + 1);
  for (let index = 0, end = 0; index < rows.length; index++)
    ends[index + 1] = end += offsets[rows[index]! + 1]! - offsets[rows[index]!]!;
  return ends;
}

/** Four bytes at a time. What is copied beyond a row's end is overwritten by the next. */
function selectBytes(bytes: Uint8Array, offsets: Int32Array, rows: Int32Array, ends: Int32Array): Uint8Array {
  const selected = Buffer.allocUnsafeSlow(ends[rows.length]! + 3);
  const [source, target] = [bytes, selected].map(
    ({ buffer, byteOffset, length }) => new DataView(buffer, byteOffset, length),
  ) as [DataView, DataView];
  const lastWord = bytes.length - 4;
  for (let index = 0; index < rows.length; index++) {
    const end = ends[index + 1]!;
    let from = offsets[rows[index]!]!;
    let to = ends[index]!;
    for (; to < end && from <= lastWord; to += 4, from += 4) target.setInt32(to, source.getInt32(from, true), true);
    while (to < end) selected[to++] = bytes[from++]!;
  }
  return selected.subarray(0, -3);
}

/** The rows of a list's elements that belong to some of its rows. */
function members(offsets: Int32Array, rows: Int32Array, ends: Int32Array): Int32Array {
  const selected = new Int32Array(ends[rows.length]!);
  for (let index = 0; index < rows.length; index++) {
    let from = offsets[rows[index]!]!;
    for (let to = ends[index]!; to < ends[index + 1]!; ) selected[to++] = from++;
  }
  return selected;
}
