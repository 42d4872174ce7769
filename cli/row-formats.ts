import { type Columns, isNumeric, type RowFormat, TEXT_FORMATS, textOf } from '../formats/text-rows.ts';
import { TableLayout, terminalWidth } from './table.ts';

function table(columns: Columns): RowFormat {
  const heads = columns.map(({ name, type }) => ({ title: name, alignRight: isNumeric(type) }));
  const writers = columns.map(({ type }) => textOf(type));
  let layout: TableLayout | undefined;
  const rows: RowFormat['rows'] = ({ length, columns }) => {
    const cells = Array.from({ length }, (_, row) =>
      columns.map((values, index) => (values[row] === null ? 'NULL' : writers[index]!(values[row]))),
    );
    if (layout) return layout.rows(cells);
    layout = new TableLayout(heads, cells, terminalWidth());
    return layout.header() + layout.rows(cells);
  };
  return { rows, end: () => rows({ length: 0, columns: [] }) };
}

export const ROW_FORMATS = { table, ...TEXT_FORMATS };
