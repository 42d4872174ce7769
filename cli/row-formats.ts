import { type Columns, isNumeric, type RowFormat, TEXT_FORMATS, textOf } from '../formats/text-rows.ts';
import { type TableColumn, TableLayout, terminalWidth } from './table.ts';

/** The columns' widths come from so many first rows. */
const SAMPLE_ROWS = 1000;

export const headsOf = (columns: Columns): TableColumn[] =>
  columns.map(({ name, type }) => ({ title: name, alignRight: isNumeric(type) }));

function table(columns: Columns): RowFormat {
  const heads = headsOf(columns);
  const writers = columns.map(({ type }) => textOf(type));
  let layout: TableLayout | undefined;
  let waiting: string[][] = [];
  const flush = () => {
    const header = layout ? '' : (layout = new TableLayout(heads, waiting, terminalWidth())).header();
    const text = header + layout.rows(waiting);
    waiting = [];
    return text;
  };
  return {
    rows({ length, columns }) {
      for (let row = 0; row < length; row++)
        waiting.push(columns.map((values, index) => (values[row] === null ? 'NULL' : writers[index]!(values[row]))));
      return layout || waiting.length >= SAMPLE_ROWS ? flush() : '';
    },
    end: flush,
  };
}

export const ROW_FORMATS = { table, ...TEXT_FORMATS };
