import type { TableColumn } from '../table.ts';
import { styled } from '../terminal.ts';
import { cut, displayWidth, padded } from '../text-width.ts';
import type { Cursor } from './cursor.ts';
import type { Binding } from './screen.ts';

export interface GridRow {
  readonly cells: readonly string[];
  readonly isExpired?: boolean;
}

/** No more of a cell is ever shown. */
export const WIDEST_CELL = 80;
const GAP = 2;
const GUTTER = 2;

/** A table that scrolls both ways. Columns only ever widen, so that it stands still while rows go by. */
export class Grid {
  /** The chosen column. */
  column = 0;
  private left = 0;
  private readonly widths: number[] = [];

  /** `rowAt` gives undefined for a row that is on its way. */
  constructor(
    readonly cursor: Cursor,
    private readonly columns: () => readonly TableColumn[],
    private readonly rowAt: (index: number) => GridRow | undefined,
  ) {}

  bindings(): Binding[] {
    const by = (step: number) => () =>
      (this.column = Math.max(0, Math.min(this.column + step, this.columns().length - 1)));
    return [
      { keys: ['right', 'l'], does: 'next column', run: by(1) },
      { keys: ['left', 'h'], does: 'previous column', run: by(-1) },
    ];
  }

  render(width: number, height: number, { marksColumn = true, marksRow = true } = {}): string[] {
    const { widths, cursor } = this;
    const columns = this.columns();
    const widest = (index: number) =>
      Math.min(WIDEST_CELL, index < columns.length - 1 ? width >> 1 : width - GUTTER - GAP);
    const rows = cursor.visible(height - 1).map((index) => ({ index, row: this.rowAt(index) }));
    const texts = rows.map(({ row }) => row?.cells.map((cell, index) => cut(cell, widest(index))));
    for (const [index, { title }] of columns.entries()) {
      const needed = Math.max(
        displayWidth(cut(title, widest(index))),
        ...texts.map((cells) => displayWidth(cells?.[index] ?? '')),
      );
      widths[index] = Math.min(widest(index), Math.max(widths[index] ?? 0, needed));
    }
    const shown = this.shownColumns(columns.length, width);
    const cellsOf = (cells: readonly string[]) =>
      shown.map(([index, room]) => padded(cut(cells[index]!, room), room, columns[index]!.alignRight));
    const isChosen = (at: number) => marksColumn && shown[at]![0] === this.column;
    const titles = cellsOf(columns.map(({ title }) => title)).map(
      (title, at) =>
        (isChosen(at) ? '[' : ' ') +
        styled(isChosen(at) ? ['bold', 'cyan'] : 'bold', title) +
        (isChosen(at) ? ']' : ' '),
    );
    const isCutOff = (shown.at(-1)?.[0] ?? 0) < columns.length - 1;
    const lines = rows.map(({ index, row }, at) => {
      const isCurrent = marksRow && index === cursor.at;
      const line = `${isCurrent ? '›' : ' '}${row?.isExpired ? '×' : ' '}${row ? cellsOf(texts[at]!).join(' '.repeat(GAP)) : '…'}`;
      return isCurrent
        ? styled('inverse', padded(line, width))
        : row?.isExpired
          ? styled(['dim', 'strikethrough'], line.trimEnd())
          : line.trimEnd();
    });
    return [`${this.left > 0 ? '«' : ' '}${titles.join('')}${isCutOff ? '»' : ''}`, ...lines];
  }

  /** Each with its room. The last may be cut. */
  private shownColumns(count: number, width: number): [index: number, room: number][] {
    const { widths } = this;
    const space = width - GUTTER;
    this.left = Math.min(this.left, this.column);
    while (
      this.left < this.column &&
      widths.slice(this.left, this.column + 1).reduce((sum, each) => sum + each + GAP, 0) > space
    )
      this.left++;
    const shown: [number, number][] = [];
    for (
      let [index, left] = [this.left, space];
      index < count && left - GAP >= Math.min(8, widths[index]!);
      left -= widths[index++]! + GAP
    ) {
      shown.push([index, Math.min(widths[index]!, left - GAP)]);
    }
    return shown;
  }
}
