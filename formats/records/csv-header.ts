// Finds the header of a CSV file: its row, which may lie under a title, and its separator.
import Papa from 'papaparse';
import { quoteAll } from '../../core/errors.ts';
import { type Field, mayBeAbsent } from '../../core/schema/types.ts';
import { countNewlines, Unreadable } from './format.ts';
import { looseName } from './revive.ts';

const SEPARATORS = [',', ';', '\t', '|'];
const SAMPLE_ROWS = 200;

export interface CsvHeader {
  readonly separator: string;
  readonly names: readonly string[];
  /** Whether cells are padded with spaces, as the header's are. */
  readonly isPadded: boolean;
  /** The lines up to the end of the header. */
  readonly lines: number;
  /** The first rows under it. */
  readonly sample: readonly string[][];
}

export const isBlank = (cell: string) => cell.trim() === '';

export function linesIn(rows: readonly string[][]): number {
  return rows.reduce((lines, row) => lines + 1 + countNewlines(row.join('')), 0);
}

/** The column for a field, or -1. An exact name comes before a loose one. */
export function columnOf(names: readonly string[], field: string): number {
  const exact = names.includes(field);
  const matches = (name: string) => (exact ? name === field : looseName(name) === looseName(field));
  return names.findIndex(matches) === names.findLastIndex(matches) ? names.findIndex(matches) : -2;
}

/** With `fields`, the header is the row that names most of them. Without, it is the first that is as wide as most. */
export function findHeader(
  text: string,
  fields: readonly Field[] | undefined,
  separator: string | undefined,
): CsvHeader | undefined {
  const candidates = (separator ? [separator] : SEPARATORS).flatMap((each) => headerWith(text, fields, each) ?? []);
  const best = candidates.reduce<Candidate | undefined>((a, b) => (a && a.score >= b.score ? a : b), undefined);
  if (!best) return undefined;
  const line = best.lines - 1;
  const wanted = fields ?? best.names.filter((name) => name !== '').map((name) => ({ name, type: undefined }));
  const repeated = wanted.find(({ name }) => columnOf(best.names, name) === -2);
  if (repeated)
    throw new Unreadable(
      `the header has more than one column "${repeated.name}"`,
      'Give each column its own name.',
      line,
    );
  const missing = wanted.filter(
    ({ name, type }) => type && columnOf(best.names, name) < 0 && (best.score === 0 || !mayBeAbsent(type)),
  );
  if (missing.length > 0) {
    throw new Unreadable(
      `the header has no column ${quoteAll(missing.map(({ name }) => name))}; it has ${quoteAll(best.names.slice(0, 20))}`,
      'The file needs a header that names the fields of the schema. Make a field optional if its column may be absent.',
      line,
    );
  }
  return best;
}

interface Candidate extends CsvHeader {
  readonly score: number;
}

function headerWith(text: string, fields: readonly Field[] | undefined, separator: string): Candidate | undefined {
  const rows = Papa.parse<string[]>(text, { delimiter: separator, newline: '\n', preview: SAMPLE_ROWS }).data;
  const widths = rows.map((row) => row.findLastIndex((cell) => !isBlank(cell)) + 1);
  const filled = widths.filter((width) => width > 0).sort((a, b) => a - b);
  if (filled.length === 0) return undefined;
  const usualWidth = filled[filled.length >> 1]!;
  const wanted = new Set(fields?.map(({ name }) => looseName(name)));
  const scoreOf = (row: string[], index: number) =>
    fields ? new Set(row.map(looseName).filter((name) => wanted.has(name))).size : Math.min(widths[index]!, usualWidth);

  let index = widths.findIndex((width) => width > 0);
  let score = scoreOf(rows[index]!, index);
  for (let next = index + 1; next < rows.length && score < (fields ? wanted.size : usualWidth); next++) {
    if (scoreOf(rows[next]!, next) > score) [index, score] = [next, scoreOf(rows[next]!, next)];
  }
  const cells = rows[index]!.slice(0, widths[index]);
  const isSpaced = cells.length > 1 && cells.slice(1).every((cell) => /^ \S/.test(cell));
  // In `a, "b, c"` the quote opens a cell only if the space belongs to the separator.
  if (isSpaced && text.includes(`${separator} "`)) return headerWith(text, fields, `${separator} `);
  return {
    separator,
    score,
    names: cells.map((cell) => cell.trim()),
    isPadded: cells.some((cell) => cell !== cell.trim()),
    lines: linesIn(rows.slice(0, index + 1)),
    sample: rows.slice(index + 1),
  };
}
