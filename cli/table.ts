import { harmless, styled } from './terminal.ts';
import { cut, displayWidth, padded } from './text-width.ts';

export interface TableColumn {
  readonly title: string;
  readonly alignRight?: boolean;
}

/** A title that begins with `>` is that of a column aligned to the right. */
export const columnsTitled = (titles: readonly string[]): TableColumn[] =>
  titles.map((title) => ({ title: title.replace(/^>/, ''), alignRight: title.startsWith('>') }));

const GAP = '  ';
const NARROWEST = 8;
/** No column is padded beyond this, so that one long value does not stretch every row. */
const WIDEST_PADDING = 200;

/** Lays rows out in columns whose widths come from a first sample, so that any number of rows can follow. */
export class TableLayout {
  private readonly widths: number[];
  private readonly isCut: boolean[];

  /** With a `maxWidth`, the widest columns are cut until the table fits. Without, no value is. */
  constructor(
    private readonly columns: readonly TableColumn[],
    sample: readonly (readonly string[])[],
    private readonly maxWidth = Infinity,
  ) {
    const widthOf = (text: string) => displayWidth(harmless(text.slice(0, WIDEST_PADDING)));
    this.widths = columns.map(({ title }, index) =>
      sample.reduce((width, row) => Math.max(width, widthOf(row[index]!)), widthOf(title)),
    );
    let excess = this.widths.reduce((sum, width) => sum + width + GAP.length, -GAP.length) - maxWidth;
    for (; excess > 0; excess--) {
      const cuttable = this.widths.map((width, index) => (columns[index]!.alignRight ? 0 : width));
      const widest = Math.max(...cuttable);
      if (widest <= NARROWEST) break;
      this.widths[cuttable.indexOf(widest)]!--;
    }
    this.isCut = this.widths.map((width, index) =>
      sample.some((row) => widthOf(row[index]!) > width || row[index]!.length > WIDEST_PADDING),
    );
  }

  header(): string {
    const rule = this.widths.map((width) => '─'.repeat(width)).join(GAP);
    return `${styled('bold', this.line(this.columns.map(({ title }) => title)))}\n${styled('dim', rule)}\n`;
  }

  rows(rows: readonly (readonly string[])[]): string {
    return rows.map((row) => `${this.line(row)}\n`).join('');
  }

  private line(cells: readonly string[]): string {
    const texts = cells.map((cell, index) => {
      const width = this.widths[index]!;
      const text = this.isCut[index] && this.maxWidth < Infinity ? cut(cell, width) : harmless(cell);
      const { alignRight } = this.columns[index]!;
      return alignRight || index < cells.length - 1 ? padded(text, width, alignRight) : text;
    });
    return texts.join(GAP);
  }
}

export function terminalWidth(): number {
  return (process.stdout.isTTY && process.stdout.columns) || Infinity;
}
