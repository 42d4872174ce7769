// Results as text. Each column of a batch is turned into text by itself, and the texts are then joined into lines.
import type { QueryResult, ResultBatch } from '../core/sql/session.ts';
import { jsonText } from './json-text.ts';
import type { FileWriter } from './storage.ts';

/** Turns a result into text, some rows at a time. */
export interface RowFormat {
  rows(batch: ResultBatch): string;
  end(): string;
}

export type Columns = QueryResult['columns'];

export const isNumeric = (type: string) =>
  /^(U?((TINY|SMALL|BIG|HUGE)INT|INTEGER)|FLOAT|DOUBLE|DECIMAL\([\d,]+\))$/.test(type);

export function plainText(value: unknown): string {
  if (typeof value !== 'object') return `${value}`;
  return value instanceof Date || value instanceof Uint8Array ? jsonText(value).slice(1, -1) : jsonText(value);
}

/** A JSON column keeps its quotes, which tell the text "1" from the number. */
export const textOf = (type: string) => (type === 'JSON' ? jsonText : plainText);

/** Every row as its cells, each after its column's prefix, and then `suffix`. */
function joinRows(cells: readonly string[][], prefixes: readonly string[], suffix: string): string {
  let text = '';
  for (let row = 0; row < cells[0]!.length; row++) {
    for (let column = 0; column < cells.length; column++) text += prefixes[column]! + cells[column]![row]!;
    text += suffix;
  }
  return text;
}

/** Text that a spreadsheet would run as a formula. A plain number is none. */
const FORMULA = /^(?![+-]\d*\.?\d+(?:e[+-]?\d+)?$)[=+\-@\t\r]/;
/** An empty string is quoted, to tell it from NULL. */
const NEEDS_QUOTES = /[",\t\r\n]|^$|^ | $/;

export function csvCell(text: string, guardFormulas = true): string {
  const inert = guardFormulas && FORMULA.test(text) ? `'${text}` : text;
  return NEEDS_QUOTES.test(inert) ? `"${doubleQuotes(inert)}"` : inert;
}

const QUOTE = 0x22;

/** Where quotes are as many as in JSON, this is faster than `replaceAll`. */
function doubleQuotes(text: string): string {
  const bytes = Buffer.from(text);
  const doubled = Buffer.allocUnsafe(2 * bytes.length);
  let end = 0;
  for (let at = 0; at < bytes.length; at++) {
    if ((doubled[end++] = bytes[at]!) === QUOTE) doubled[end++] = QUOTE;
  }
  return doubled.toString('utf8', 0, end);
}

/** Cells for a column of structs, lists or maps. JSON has no line break, so all their quotes are doubled in one go. */
function nestedCsvCells(values: readonly unknown[]): string[] {
  const texts = doubleQuotes(values.map(jsonText).join('\n')).split('\n');
  return texts.map((text, row) => (values[row] === null ? '' : `"${text}"`));
}

function csvCellsOf(type: string): (values: readonly unknown[]) => string[] {
  if (/^(STRUCT|MAP)\(|\]$/.test(type)) return nestedCsvCells;
  const write = textOf(type);
  const cellOf = isNumeric(type) ? write : (value: unknown) => csvCell(write(value));
  return (values) => values.map((value) => (value === null ? '' : cellOf(value)));
}

function csv(columns: Columns): RowFormat {
  const commas = columns.map((_, index) => (index === 0 ? '' : ','));
  const writers = columns.map(({ type }) => csvCellsOf(type));
  let header = `${columns.map(({ name }) => csvCell(name))}\n`;
  const afterHeader = (text: string) => {
    const all = header + text;
    header = '';
    return all;
  };
  return {
    rows(batch) {
      const cells = batch.columns.map((values, index) => writers[index]!(values));
      return afterHeader(joinRows(cells, commas, '\n'));
    },
    end: () => afterHeader(''),
  };
}

/** Writes each row as a JSON object, between `before` and `after`. */
function objectsWriter(columns: Columns, before: string, after: string): RowFormat['rows'] {
  const keys = columns.map(({ name }, index) => `${index === 0 ? `${before}{` : ','}${JSON.stringify(name)}:`);
  return (batch) => {
    const cells = batch.columns.map((values) => values.map(jsonText));
    return joinRows(cells, keys, `}${after}`);
  };
}

function ndjson(columns: Columns): RowFormat {
  return { rows: objectsWriter(columns, '', '\n'), end: () => '' };
}

function json(columns: Columns): RowFormat {
  const write = objectsWriter(columns, ',\n  ', '');
  let batchCount = 0;
  return {
    rows: (batch) => (batchCount++ === 0 ? `[${write(batch).slice(1)}` : write(batch)),
    end: () => (batchCount === 0 ? '[]\n' : '\n]\n'),
  };
}

export const TEXT_FORMATS = { csv, json, ndjson };

/** Writes a whole result, and gives how many rows it had. */
export async function writeResult(
  { columns, batches }: QueryResult,
  name: keyof typeof TEXT_FORMATS,
  file: FileWriter,
): Promise<number> {
  const format = TEXT_FORMATS[name](columns);
  let rows = 0;
  for await (const batch of batches) {
    file.write(format.rows(batch));
    rows += batch.length;
  }
  file.write(format.end());
  return rows;
}
