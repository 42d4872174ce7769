import { columnsTitled } from '../table.ts';
import { styled } from '../terminal.ts';
import { cut } from '../text-width.ts';
import { Cursor } from './cursor.ts';
import { Grid } from './grid.ts';
import type { Binding, Navigator, Screen } from './screen.ts';

export interface Item {
  readonly cells: readonly string[];
  open(): unknown;
}

export interface ListSetup extends Pick<Screen, 'title' | 'savepoint' | 'sql' | 'work'> {
  /** Lines above the list. */
  facts(): readonly string[];
  /** As for `columnsTitled`. */
  readonly titles: readonly string[];
  items(): readonly Item[];
  readonly bindings?: readonly Binding[];
}

/** A list to choose from. */
export function listScreen(navigator: Navigator, { facts, titles, items, bindings = [], ...rest }: ListSetup): Screen {
  let [filter, shown] = ['', items()];
  const cursor = new Cursor(() => shown.length);
  const columns = columnsTitled(titles);
  const grid = new Grid(
    cursor,
    () => columns,
    (index) => shown[index],
  );
  const setFilter = (text: string) => {
    filter = text;
    shown = items().filter(({ cells }) => cells.some((cell) => cell.toLowerCase().includes(text.toLowerCase())));
  };
  return {
    ...rest,
    get position() {
      return filter === '' ? undefined : `${shown.length} of ${items().length} match "${filter}"`;
    },
    bindings: () => [
      { keys: ['enter', 'right', 'l'], does: 'open', hint: 'open', run: () => shown[cursor.at]?.open() },
      { keys: ['/'], does: 'filter by text', hint: 'filter', run: () => navigator.ask('Filter', filter, setFilter) },
      ...(filter === ''
        ? []
        : [{ keys: ['escape'], does: 'remove the filter', hint: 'unfilter', run: () => setFilter('') }]),
      ...cursor.bindings(),
      ...bindings,
    ],
    render(width, height) {
      setFilter(filter); // the items may have changed
      const head = [
        ...facts().map((fact) => styled('dim', cut(fact, width))),
        '',
        ...(rest.work?.errorLines(width) ?? []),
      ];
      return [...head, ...grid.render(width, height - head.length, { marksColumn: false })];
    },
  };
}
