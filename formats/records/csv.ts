import Papa from 'papaparse';
import { Code } from '../../core/codegen.ts';
import { DreyError } from '../../core/errors.ts';
import { objectCode } from '../../core/schema/copy.ts';
import { type Field, STRING, someType, type Type } from '../../core/schema/types.ts';
import { type CsvHeader, columnOf, findHeader, isBlank, linesIn } from './csv-header.ts';
import { countNewlines, type LineDecoder, type RecordFormat, type RecordOptions, Unreadable } from './format.ts';
import { type DecimalMark, evidentMark } from './numbers.ts';
import { fromText, inField } from './revive.ts';

/** `type` is what the schema accepts. Without one, every cell is text. */
export function csvFormat(
  head: Buffer,
  isWhole: boolean,
  decoder: LineDecoder,
  type: Type | undefined,
  options: RecordOptions,
): RecordFormat {
  const declared = type && fieldsOf(type);
  const header =
    findHeader(decoder.wholeLines(head.subarray(decoder.start), isWhole).text, declared, options.separator) ??
    NO_HEADER;
  const fields =
    declared ??
    header.names.filter((name) => name !== '' && name !== '__proto__').map((name) => ({ name, type: STRING }));
  const toRecord = recordBuilder(header, fields, {
    ...options,
    decimalMark: options.decimalMark ?? decimalMarkOf(header, fields),
  });
  const width = header.names.length;

  const read = (row: string[]) => {
    if (row.every(isBlank)) return undefined;
    if (row.length < width || (row.length > width && !row.slice(width).every(isBlank))) {
      throw new Unreadable(
        `the row has ${row.length} cells, but the header has ${width}`,
        'Correct or remove that row. A cell that holds the separator needs double quotes around it.',
      );
    }
    return toRecord(header.isPadded ? row.map((cell) => cell.trim()) : row);
  };

  return {
    start: { bytes: header === NO_HEADER ? decoder.start : decoder.skipLines(head, header.lines), lines: header.lines },
    isLineBased: true,
    parse(bytes, isLast) {
      const { text, size } = decoder.wholeLines(bytes, isLast);
      // Unless the input ends here, the last row is left for the next block: it is empty, or its quote is still open.
      const parser = new Papa.Parser({ delimiter: header.separator, newline: '\n' });
      const { data: rows, errors, meta } = parser.parse(text, 0, !isLast) as Papa.ParseResult<string[]>;
      const lineOf = (index: number) => linesIn(rows.slice(0, index));
      if (errors[0]) {
        throw new Unreadable(
          'a quoted cell is not closed, or has text after its closing quote',
          'Close the quote, and write a quote inside a quoted cell as two.',
          lineOf(errors[0].row ?? 0),
        );
      }
      const lines = countNewlines(text.slice(0, meta.cursor));
      const covered = isLast || meta.cursor === text.length ? size : decoder.skipLines(bytes, lines);
      return { bytes: covered, lines, length: rows.length, at: (index) => read(rows[index]!), lineOf };
    },
  };
}

const NO_HEADER: CsvHeader = { separator: ',', names: [], isPadded: false, lines: 0, sample: [] };

/** A union's columns are those of all its variants, and any of them may be empty. */
function fieldsOf(type: Type): readonly Field[] | undefined {
  if (type.kind === 'object') return type.fields;
  if (type.kind === 'json') return undefined;
  if (type.kind !== 'union') {
    throw new DreyError('INVALID_SCHEMA', 'The schema for a CSV file must be an object.', {
      hint: 'Write z.object({ ... }) with a field for each column that you need.',
    });
  }
  const all = type.variants.flatMap((variant) => variant.fields);
  return [...new Map(all.map((field) => [field.name, field])).values()].map(({ name, type: inner }) => ({
    name,
    type:
      name === type.discriminator && inner.kind === 'enum'
        ? inner
        : { kind: 'maybe', inner, optional: true, nullable: false },
  }));
}

/** The mark that the first rows show. Failing that a point, except between semicolons, where either is usual. */
function decimalMarkOf({ names, sample, separator }: CsvHeader, fields: readonly Field[]): DecimalMark | undefined {
  const numeric = fields.filter(({ type }) => someType(type, ({ kind }) => /^(float|u?int|decimal)/.test(kind)));
  const columns = numeric.map(({ name }) => columnOf(names, name));
  const marks = new Set(
    sample.flatMap((row) => columns.flatMap((column) => evidentMark(row[column]?.trim() ?? '') ?? [])),
  );
  if (marks.size === 1) return [...marks][0];
  return marks.size === 0 && !separator.startsWith(';') ? '.' : undefined;
}

function recordBuilder(
  { names }: CsvHeader,
  fields: readonly Field[],
  options: RecordOptions,
): (row: string[]) => unknown {
  const code = new Code();
  const cell = ({ name, type }: Field) => {
    const column = columnOf(names, name);
    return column < 0 ? 'undefined' : `${code.ref(inField(name, fromText(type, options)))}(row[${column}])`;
  };
  return code.compile(`(row) => ${objectCode(code, fields, cell)}`);
}
