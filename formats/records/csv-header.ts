// Finds the header of a CSV file: its row, which may lie under a title, and its separator.
import Papa from 'papaparse';
import { quoteAll } from '../../core/errors.ts';
import { type Field, mayBeAbsent } from '../../core/schema/types.ts';
import { Unreadable } from './format.ts';
import { looseName } from './names.ts';
import { countNewlines } from './text.ts';

const SEPARATORS = [',', ';', '\t', '|'];
const SAMPLE_ROWS = 200;

type Row = readonly string[];

export interface CsvHeader {
  readonly separator: string;
  readonly names: Row;
  /** Whether cells are padded with spaces, as the header's are. */
  readonly isPadded: boolean;
  /** The lines up to the end of the header. */
  readonly lines: number;
}

/** The header under one separator. */
interface Candidate {
  readonly header: CsvHeader;
  /** The first rows under it. */
  readonly sample: readonly Row[];
  readonly score: number;
}

export const isBlank = (cell: string) => cell.trim() === '';

export function linesIn(rows: readonly Row[]): number {
  return rows.reduce((lines, row) => lines + 1 + countNewlines(row.join('')), 0);
}

/** The columns that could hold a field. An exact name comes before a loose one, and belongs to its field alone. */
export function columnsFor(field: string, fields: readonly Field[], names: Row): number[] {
  const isExact = names.includes(field);
  const matches = (name: string) =>
    isExact ? name === field : looseName(name) === looseName(field) && !fields.some((other) => other.name === name);
  return names.flatMap((name, column) => (matches(name) ? column : []));
}

/** Undefined where the text has only empty rows. */
export function findHeader(text: string, fields?: readonly Field[], given?: string): Candidate | undefined {
  const wanted = fields && new Set(fields.map(({ name }) => looseName(name)));
  let best: Candidate | undefined;
  for (const separator of given ? [given] : SEPARATORS) {
    const candidate = headerWith(separator, text, wanted);
    if (candidate && (!best || candidate.score > best.score)) best = candidate;
    if (best && best.score === wanted?.size) break;
  }
  return best;
}

/** Refuses a header that leaves a field with no column, or with two. */
export function checkHeader({ names, lines }: CsvHeader, fields: readonly Field[]): void {
  const counted = fields.map((field) => ({ ...field, columns: columnsFor(field.name, fields, names).length }));
  const repeated = counted.find(({ columns }) => columns > 1);
  if (repeated) {
    const problem = `the header has more than one column "${repeated.name}"`;
    throw new Unreadable(problem, 'Give each column its own name.', lines - 1);
  }
  const absent = counted.filter(({ columns }) => columns === 0);
  const missing = absent.length === fields.length ? absent : absent.filter(({ type }) => !mayBeAbsent(type));
  if (missing.length > 0) {
    throw new Unreadable(
      `the header has no column ${quoteAll(missing.map(({ name }) => name))}; it has ${quoteAll(names.slice(0, 20))}`,
      'The file needs a header that names the fields of the schema. Make a field optional if its column may be absent.',
      lines - 1,
    );
  }
}

function headerWith(separator: string, text: string, wanted: ReadonlySet<string> | undefined): Candidate | undefined {
  const rows = Papa.parse<string[]>(text, { delimiter: separator, newline: '\n', preview: SAMPLE_ROWS }).data;
  const first = rows.findIndex((row) => widthOf(row) > 0);
  if (first < 0) return undefined;
  const { index, score } = wanted ? rowByNames(rows, first, wanted) : rowByShape(rows);
  const cells = rows[index]!.slice(0, widthOf(rows[index]!));
  const isSpaced = cells.length > 1 && cells.slice(1).every((cell) => /^ \S/.test(cell));
  // In `a, "b, c"` the quote opens a cell only if the space belongs to the separator.
  if (isSpaced && text.includes(`${separator} "`)) return headerWith(`${separator} `, text, wanted);
  const header = {
    separator,
    names: cells.map((cell) => cell.trim()),
    isPadded: cells.some((cell) => cell !== cell.trim()),
    lines: linesIn(rows.slice(0, index + 1)),
  };
  return { header, score, sample: rows.slice(index + 1) };
}

/** Without its empty cells at the end. */
const widthOf = (row: Row) => row.findLastIndex((cell) => !isBlank(cell)) + 1;

/** The first row that names the most fields. Its score is how many. */
function rowByNames(rows: readonly Row[], first: number, wanted: ReadonlySet<string>) {
  let best = { index: first, score: 0 };
  // A title may name a field or two, but not most of a longer list.
  for (let index = first; index < rows.length && 2 * best.score <= wanted.size + 2; index++) {
    const score = new Set(rows[index]!.map(looseName).filter((name) => wanted.has(name))).size;
    if (score > best.score) best = { index, score };
    if (score === wanted.size) break;
  }
  return best;
}

/** The first row that is over half as wide as the table. Its score grows with the rows that it fits, then its width. */
function rowByShape(rows: readonly Row[]) {
  const filled = rows.filter((row) => widthOf(row) > 0);
  const usualLength = filled.map((row) => row.length).sort((a, b) => a - b)[filled.length >> 1];
  const tableWidth = Math.max(...filled.filter((row) => row.length === usualLength).map(widthOf));
  const index = rows.findIndex((row) => 2 * widthOf(row) > tableWidth);
  const width = widthOf(rows[index]!);
  const fitting = rows.slice(index).filter((row) => row.length >= width && widthOf(row) <= width).length;
  return { index, score: width === 1 ? 0 : fitting - 1 / width };
}
