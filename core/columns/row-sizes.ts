import { BYTES_PER_VALUE, type Column, type ColumnType } from './column.ts';

/** Adds to `sizes` the bytes that each row takes before compression, and gives their sum. */
export function addRowSizes(column: Column, type: ColumnType, sizes: Float64Array): number {
  const { length, offsets, children } = column;
  if ('fields' in type)
    return type.fields.reduce((sum, field, index) => sum + addRowSizes(children![index]!, field.type, sizes), 0);
  const width = type.kind === 'boolean' ? 1 / 8 : (BYTES_PER_VALUE[type.kind] ?? 4);
  for (let row = 0; row < length; row++) sizes[row]! += width;
  if (!offsets) return width * length;
  if (!('element' in type)) {
    for (let row = 0; row < length; row++) sizes[row]! += offsets[row + 1]! - offsets[row]!;
    return width * length + offsets[length]!;
  }
  const members = new Float64Array(children![0]!.length);
  const sum = addRowSizes(children![0]!, type.element, members);
  for (let row = 0; row < length; row++)
    for (let at = offsets[row]!; at < offsets[row + 1]!; at++) sizes[row]! += members[at]!;
  return width * length + sum;
}
