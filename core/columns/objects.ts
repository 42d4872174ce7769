import { Code, literal } from '../codegen.ts';

export type ObjectsBuilder<T> = (columns: readonly (readonly unknown[])[], length: number) => T[];

/** Makes one value per row. `rowCode` is an expression, in which `columns[n][row]` is a row's part of column n. */
export function rowsBuilder<T>(code: Code, rowCode: string): ObjectsBuilder<T> {
  return code.compile(`(columns, length) => {
    const values = new Array(length);
    for (let row = 0; row < length; row++) values[row] = ${rowCode};
    return values;
  }`);
}

/** Makes one object per row, with a property for each column. */
export function objectsBuilder<T>(names: readonly string[]): ObjectsBuilder<T> {
  // Only as a computed key is __proto__ a property like any other.
  const keyCode = (name: string) => (name === '__proto__' ? `[${literal(name)}]` : literal(name));
  return rowsBuilder(new Code(), `{ ${names.map((name, index) => `${keyCode(name)}: columns[${index}][row]`)} }`);
}
