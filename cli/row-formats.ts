import Papa from 'papaparse';
import type { QueryResult } from '../core/sql/session.ts';
import { jsonText } from '../formats/json-text.ts';
import { TableLayout, terminalWidth } from './table.ts';
import { harmless, harmlessLines } from './terminal.ts';

/** Turns a result into text, some rows at a time. */
export interface RowFormat {
  rows(rows: readonly unknown[][]): string;
  end(): string;
}

type Columns = QueryResult['columns'];

const isNumeric = (type: string) =>
  /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d,]+\))$/.test(type);

function cellText(value: unknown): string {
  if (typeof value !== 'object') return String(value);
  return value instanceof Date || value instanceof Uint8Array ? jsonText(value).slice(1, -1) : jsonText(value);
}

function table(columns: Columns): RowFormat {
  let layout: TableLayout | undefined;
  const rows = (values: readonly unknown[][]) => {
    const cells = values.map((row) => row.map((value) => (value === null ? 'NULL' : cellText(value))));
    if (layout) return layout.rows(cells);
    layout = new TableLayout(
      columns.map(({ name, type }) => ({ title: name, alignRight: isNumeric(type) })),
      cells,
      terminalWidth(),
    );
    return layout.header() + layout.rows(cells);
  };
  return { rows, end: () => rows([]) };
}

/** Text that a spreadsheet would run as a formula gets an apostrophe in front. A plain number is left alone. */
const FORMULA = /^(?![+-]\d*\.?\d+(?:e[+-]?\d+)?$)[=+\-@\t\r]/;

function csv(columns: Columns): RowFormat {
  let header = [columns.map(({ name }) => name)];
  const rows = (values: readonly unknown[][]) => {
    const cells = [...header, ...values.map((row) => row.map((value) => (value === null ? null : cellText(value))))];
    header = [];
    if (cells.length === 0) return '';
    // An empty string is quoted, to tell it from NULL.
    const text = Papa.unparse(cells, { newline: '\n', escapeFormulae: FORMULA, quotes: (cell) => cell === '' });
    return `${process.stdout.isTTY ? harmlessLines(text) : text}\n`;
  };
  return { rows, end: () => rows([]) };
}

function objectWriter(columns: Columns): (row: readonly unknown[]) => string {
  const keys = columns.map(({ name }, index) => `${index === 0 ? '' : ','}${JSON.stringify(name)}:`);
  return (row) => {
    const text = `{${keys.reduce((members, key, index) => members + key + jsonText(row[index]), '')}}`;
    return process.stdout.isTTY ? harmless(text) : text;
  };
}

function ndjson(columns: Columns): RowFormat {
  const write = objectWriter(columns);
  return { rows: (rows) => rows.reduce((text, row) => `${text}${write(row)}\n`, ''), end: () => '' };
}

function json(columns: Columns): RowFormat {
  const write = objectWriter(columns);
  let count = 0;
  return {
    rows: (rows) => rows.reduce((text, row) => `${text}${count++ === 0 ? '[' : ','}\n  ${write(row)}`, ''),
    end: () => (count === 0 ? '[]\n' : '\n]\n'),
  };
}

export const ROW_FORMATS = { table, csv, json, ndjson };
