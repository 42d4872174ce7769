import { BYTES_PER_VALUE, bitAt, type Column, type ColumnField, type ColumnType, viewOf } from './column.ts';

/** Whether a row of one column holds what a row of another does. */
export type Equality = (rowA: number, rowB: number) => boolean;

type Columns = Readonly<Record<string, Column>>;

/** No value is decoded. Maps and sets are equal only in the same order. */
export function equality(type: ColumnType, a: Column, b: Column): Equality {
  const isEqual = presentEquality(type, a, b);
  if (!a.validity && !b.validity) return isEqual;
  return (rowA, rowB) => {
    const [hasA, hasB] = [isPresent(a, rowA), isPresent(b, rowB)];
    return hasA === hasB && (!hasA || isEqual(rowA, rowB));
  };
}

export function rowEquality(fields: readonly ColumnField[], a: Columns, b: Columns): Equality {
  return allOf(fields.map(({ name, type }) => equality(type, a[name]!, b[name]!)));
}

function allOf(parts: readonly Equality[]): Equality {
  if (parts.length === 1) return parts[0]!;
  return (rowA, rowB) => {
    for (let index = 0; index < parts.length; index++) if (!parts[index]!(rowA, rowB)) return false;
    return true;
  };
}

function isPresent({ validity }: Column, row: number): boolean {
  return !validity || bitAt(validity, row);
}

function presentEquality(type: ColumnType, a: Column, b: Column): Equality {
  if ('fields' in type)
    return allOf(type.fields.map((field, index) => equality(field.type, a.children![index]!, b.children![index]!)));
  if (type.kind === 'boolean') return (rowA, rowB) => bitAt(a.values!, rowA) === bitAt(b.values!, rowB);
  const width = BYTES_PER_VALUE[type.kind];
  if (width) return wordEquality(viewOf(Int32Array, a.values!), viewOf(Int32Array, b.values!), width / 4);
  const [endsA, endsB, bytesA, bytesB] = [a.offsets!, b.offsets!, a.values!, b.values!];
  const isMemberEqual = 'element' in type ? equality(type.element, a.children![0]!, b.children![0]!) : undefined;
  return (rowA, rowB) => {
    const startA = endsA[rowA]!;
    const startB = endsB[rowB]!;
    let left = endsA[rowA + 1]! - startA;
    if (left !== endsB[rowB + 1]! - startB) return false;
    // From the end, where neighbouring keys tend to differ.
    if (isMemberEqual) while (left > 0 && isMemberEqual(startA + left - 1, startB + left - 1)) left--;
    else while (left > 0 && bytesA[startA + left - 1] === bytesB[startB + left - 1]) left--;
    return left === 0;
  };
}

function wordEquality(a: Int32Array, b: Int32Array, width: number): Equality {
  return (rowA, rowB) => {
    for (let word = 0; word < width; word++) if (a[rowA * width + word] !== b[rowB * width + word]) return false;
    return true;
  };
}
