import Papa from 'papaparse';
import { show } from '../../core/errors.ts';
import { type Field, someType, type Type } from '../../core/schema/types.ts';
import { type CsvHeader, checkHeader, columnsFor, findHeader, isBlank, linesIn } from './csv-header.ts';
import { fieldsNamed, fieldsOf, type RecordBuilder, recordBuilder } from './csv-records.ts';
import { type RecordFormat, type RecordOptions, type Units, Unreadable } from './format.ts';
import { evidentMark, type KnownMark } from './numbers.ts';
import { countNewlines, type Lines } from './text.ts';

const NO_HEADER: CsvHeader = { separator: ',', names: [], isPadded: false, lines: 0 };

/**
 * Gives the function that finds one file's format from its head, or undefined if that ends before the header does.
 * `type` is what the schema accepts; where it names no fields, each column is one.
 */
export function csvFormats(type: Type, { separator, decimalMark, dateOrder }: RecordOptions) {
  /** Files with one header share their compiled code. */
  const builders = new Map<string, RecordBuilder>();

  return (head: Units, isWhole: boolean, lines: Lines): RecordFormat | undefined => {
    const declared = fieldsOf(type);
    const found = findHeader(lines.whole(head.subarray(lines.start), isWhole).text, declared, separator);
    if (!found) return isWhole ? rowFormat(NO_HEADER, lines.start, lines, () => undefined) : undefined;
    const { header, sample } = found;
    const fields = declared ?? fieldsNamed(header.names, type);
    const variants = type.kind === 'union' ? type.variants.flatMap((variant) => variant.fields) : fields;
    const mark = decimalMark ?? markShownBy(sample, header, variants);
    const key = JSON.stringify([mark, header.names]);
    if (!builders.has(key)) {
      checkHeader(header, fields);
      builders.set(key, recordBuilder(header.names, type, fields, { mark, dateOrder }));
    }
    return rowFormat(header, lines.skip(head, header.lines), lines, builders.get(key)!);
  };
}

/** Between semicolons either mark is usual, so there the rows must show it. */
function markShownBy(rows: readonly (readonly string[])[], header: CsvHeader, fields: readonly Field[]): KnownMark {
  const numeric = fields.filter(({ type }) => someType(type, ({ kind }) => /^(float|u?int|decimal)/.test(kind)));
  const marks = new Set<KnownMark | undefined>();
  for (const column of numeric.flatMap(({ name }) => columnsFor(name, fields, header.names))) {
    for (const row of rows) marks.add(evidentMark(row[column] ?? ''));
  }
  marks.delete(undefined);
  if (marks.size === 1) return [...marks][0]!;
  return marks.size === 0 && !header.separator.startsWith(';') ? 'likely-point' : 'unknown';
}

function rowFormat(header: CsvHeader, headerUnits: number, lines: Lines, build: RecordBuilder): RecordFormat {
  const read = (row: string[]) => {
    if (row.every(isBlank) || repeatsHeader(row, header)) return undefined;
    checkWidth(row, header);
    return build(header.isPadded ? row.map((cell) => cell.trim()) : row);
  };
  return {
    header: { units: headerUnits, lines: header.lines },
    isLineBased: true,
    parse(input, isLast) {
      const { text, units } = lines.whole(input, isLast);
      // Unless the input ends here, the last row is left for the next block: it is empty, or its quote is still open.
      const parser = new Papa.Parser({ delimiter: header.separator, newline: '\n', fastMode: false });
      const { data: rows, errors, meta } = parser.parse(text, 0, !isLast) as Papa.ParseResult<string[]>;
      const lineOf = (index: number) => linesIn(rows.slice(0, index));
      if (errors[0]) {
        throw new Unreadable(
          'a quoted cell is not closed, or has text after its closing quote',
          'Close the quote, and write a quote inside a quoted cell as two.',
          lineOf(errors[0].row ?? 0),
        );
      }
      const lineCount = countNewlines(text.slice(0, meta.cursor));
      return {
        units: isLast || meta.cursor === text.length ? units : lines.skip(input, lineCount),
        lines: lineCount,
        length: rows.length,
        at: (index) => read(rows[index]!),
        lineOf,
      };
    },
  };
}

/** As it does where exports were joined into one file. In a single column, the name could as well be a value. */
function repeatsHeader(row: readonly string[], { names }: CsvHeader): boolean {
  return names.length > 1 && names.every((name, column) => row[column]?.trim() === name);
}

function checkWidth(row: readonly string[], { names, separator }: CsvHeader): void {
  const width = names.length;
  if (row.length === width || (row.length > width && row.slice(width).every(isBlank))) return;
  throw new Unreadable(
    `the row has ${row.length} ${row.length === 1 ? 'cell' : 'cells'}, but the header has ${width}: ${show(row.join(separator))}`,
    row.length > width
      ? 'A cell that holds the separator needs double quotes around it.'
      : 'Give the row a cell for each column, or remove it if it is a note or a footer.',
  );
}
