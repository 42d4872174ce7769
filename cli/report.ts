// What the tools' commands share: progress, Ctrl-C, and the look of a report.

import { isPlainObject } from '../core/schema/json.ts';
import { type ToolOptions, throwIfStopped } from '../core/tools/task.ts';
import { FAR_TIME, formatCount } from '../core/units.ts';
import { jsonText } from '../formats/json-text.ts';
import { ProgressLine } from './progress.ts';
import { columnsTitled, TableLayout, terminalWidth } from './table.ts';
import { harmless, harmlessLines, interruptible, print, styled } from './terminal.ts';

export interface ReportFlags {
  readonly json?: boolean;
}

export interface JobFlags extends ReportFlags {
  readonly job: string;
  readonly param?: Record<string, string>;
}

const [NARROWEST_BAR, WIDEST_BAR] = [4, 20];

export function withProgress<T>(work: (options: ToolOptions) => Promise<T>): Promise<T> {
  const line = new ProgressLine();
  const onProgress: ToolOptions['onProgress'] = ({ doing, table, rows, total }) =>
    line.update(() =>
      harmless(`${doing} ${table}: ${formatCount(rows)}${total === undefined ? '' : ` of ${formatCount(total)}`} rows`),
    );
  return interruptible((signal) =>
    work({ signal, onProgress }).catch((error) => {
      throwIfStopped(signal); // the user knows of no query that was cancelled
      throw error;
    }),
  ).finally(() => line.clear());
}

/** The members of a report that lead to counts. Others may hold users' values, in which NaN is a value. */
const OUTLINE = ['operators', 'states', 'tables', 'before', 'after', 'problems', 'ttl'];

/** What Flink does not store is NaN or infinite in a program, and null in JSON. */
function withUnknownsAsNull(part: unknown): unknown {
  if (Array.isArray(part)) return part.map(withUnknownsAsNull);
  if (!isPlainObject(part)) return part;
  const shown = (name: string, member: unknown) =>
    typeof member === 'number' && !Number.isFinite(member) && /^(rows|\w+Bytes|after)$/.test(name)
      ? null
      : OUTLINE.includes(name)
        ? withUnknownsAsNull(member)
        : member;
  return Object.fromEntries(Object.entries(part).map(([name, member]) => [name, shown(name, member)]));
}

/** Indented, unless it holds what only `jsonText` writes exactly. */
export async function printJson(report: unknown): Promise<void> {
  const exact = jsonText(withUnknownsAsNull(report));
  const parsed = JSON.parse(exact);
  await print(`${harmlessLines(JSON.stringify(parsed) === exact ? JSON.stringify(parsed, undefined, 2) : exact)}\n`);
}

export async function printReport<Report>(
  report: Report,
  { json }: ReportFlags,
  describe: (report: Report) => Parts,
): Promise<void> {
  await (json ? printJson(report) : print(joinParts(describe(report))));
}

type Parts = readonly (string | false | undefined)[];

/** Those that are not empty, with a blank line between them. */
export const joinParts = (parts: Parts) => parts.flatMap((part) => (part ? `${part.trimEnd()}\n` : [])).join('\n');

/** The titles are as for `columnsTitled`. A column with no text in it is left out. */
export function table(titles: readonly string[], rows: readonly (readonly string[])[]): string {
  if (rows.length === 0) return '';
  const used = <T>(cells: readonly T[]) => cells.filter((_, index) => rows.some((row) => row[index] !== ''));
  const layout = new TableLayout(columnsTitled(used(titles)), rows.map(used), terminalWidth());
  return (layout.header() + layout.rows(rows.map(used))).replace(/ +$/gm, '');
}

/** It takes no more than `room`, and with too little of that there is none. */
export function bar(part: number, whole: number, room = WIDEST_BAR): string {
  const width = Math.min(room, WIDEST_BAR);
  const eighths = part > 0 && width >= NARROWEST_BAR ? Math.max(1, Math.round((8 * width * part) / whole)) : 0;
  return '█'.repeat(eighths >> 3) + ' ▏▎▍▌▋▊▉'[eighths & 7]!.trim();
}

export const heading = (text: string) => styled(['bold', 'cyan'], harmless(text));

export const percent = (part: number, whole: number) => `${Math.round((100 * part) / (whole || 1))}%`;

/** A value on one line, cut if it is long. */
export function brief(value: unknown, most = 120): string {
  const text =
    value === undefined
      ? 'absent'
      : value instanceof Date && Number.isNaN(value.getTime())
        ? FAR_TIME
        : jsonText(value);
  return harmless(text.length > most ? `${text.slice(0, most - 1)}…` : text);
}

/** Such as `key "ann", position 2`. */
export function describeRow(row: Readonly<Record<string, unknown>>): string {
  return Object.entries(row)
    .map(([name, value]) => `${harmless(name)} ${brief(value)}`)
    .join(', ');
}

export function failUnless(isFine: boolean): void {
  if (!isFine) process.exitCode = 1;
}
