import { counted, formatSeconds } from '../../core/units.ts';
import type { Savepoint } from '../../toolkit.ts';
import { commonStart, complete } from '../shell/completion.ts';
import { History, onOneLine } from '../shell/history.ts';
import { styled } from '../terminal.ts';
import { cut } from '../text-width.ts';
import { Cursor } from './cursor.ts';
import { Grid } from './grid.ts';
import { rowScreen } from './key-screen.ts';
import { LineEditor } from './line-editor.ts';
import { cellOf, describePosition, type HeldRows, holdRows } from './query-rows.ts';
import type { Binding, Navigator, Screen } from './screen.ts';
import { Work } from './work.ts';

const MOST_ROWS = 10_000;

/** A query that is being typed, above the rows of the last one. */
export class SqlScreen implements Screen {
  readonly title = 'SQL';
  readonly work: Work;
  isTyping = true;
  /** The query whose rows are shown. */
  sql: string | undefined;
  private readonly editor: LineEditor;
  private readonly history = new History();
  /** How far back in the history the editor is, and what was typed before it went there. */
  private recalled = { steps: 0, draft: '' };
  private choices: readonly string[] = [];
  private result: (HeldRows & { readonly grid: Grid }) | undefined;

  constructor(
    private readonly navigator: Navigator,
    readonly savepoint: Savepoint,
    query: string,
  ) {
    this.work = new Work(navigator.changed);
    this.editor = new LineEditor(query);
  }

  get position(): string | undefined {
    const { result } = this;
    if (!result) return undefined;
    const { rows, isAll, grid } = result;
    const place = this.isTyping ? counted(rows.length, 'row') : describePosition(grid.cursor.at, rows.length);
    return `${place}${isAll ? '' : ' held (x exports all)'}, in ${formatSeconds(this.work.seconds)}`;
  }

  type(text: string): void {
    this.choices = [];
    this.editor.type(text);
  }

  bindings(): Binding[] {
    const { result, navigator, savepoint } = this;
    if (this.isTyping || !result) {
      return [
        { keys: ['enter'], does: 'run the query', hint: 'run', run: () => this.run() },
        { keys: ['tab'], does: 'complete a table or a column', hint: 'complete', run: () => this.complete() },
        { keys: ['up', 'ctrl+p'], does: 'an earlier query', hint: 'history', run: () => this.recall(1) },
        {
          keys: ['down', 'ctrl+n'],
          does: 'a later query, or down to the rows',
          run: () => (this.recalled.steps > 0 ? this.recall(-1) : (this.isTyping = !result)),
        },
        ...this.editor.bindings(),
      ];
    }
    const { grid, rows, columns } = result;
    const openRow = () =>
      rows.length > 0 &&
      navigator.open(
        rowScreen(
          savepoint,
          columns.map(({ title }) => title),
          rows[grid.cursor.at]!,
        ),
      );
    return [
      { keys: ['i', 'tab', 'S'], does: 'edit the query', hint: 'edit', run: () => (this.isTyping = true) },
      { keys: ['enter'], does: 'open the row', hint: 'row', run: openRow },
      ...grid.cursor.bindings(),
      ...grid.bindings(),
    ];
  }

  render(width: number, height: number): string[] {
    const { work, result, choices, isTyping } = this;
    const typed = this.editor.render(width - 5, Math.max(1, Math.floor(height / 3)), isTyping);
    const head = [
      ...typed.map((line, index) => styled(isTyping ? 'cyan' : 'dim', index === 0 ? 'SQL> ' : '     ') + line),
      styled('dim', choices.length > 1 ? cut(`     ${choices.join('  ')}`, width) : '─'.repeat(width)),
      ...work.errorLines(width),
    ];
    return [
      ...head,
      ...(result?.grid.render(width, height - head.length, { marksRow: !isTyping, marksColumn: !isTyping }) ?? []),
    ];
  }

  private run(): void {
    const sql = this.editor.text.trim();
    if (sql === '') return;
    this.history.add(sql);
    [this.result, this.sql, this.choices, this.recalled.steps] = [undefined, undefined, [], 0];
    this.work.start('Reading', async ({ query }) => {
      const held = await holdRows(await this.savepoint.stream(sql, query), MOST_ROWS);
      return () => {
        const { rows, columns } = held;
        const grid = new Grid(
          new Cursor(() => rows.length),
          () => columns,
          (index) => ({ cells: rows[index]!.map(cellOf) }),
        );
        [this.result, this.sql] = [{ ...held, grid }, sql];
        this.isTyping = rows.length === 0 || this.editor.text.trim() !== sql; // whoever has typed on is left to it
      };
    });
  }

  private complete(): void {
    const { editor } = this;
    const { word, choices } = complete(editor.before, editor.text, this.savepoint.tables());
    const start = commonStart(choices);
    this.choices = choices;
    if (start.length >= word.length) editor.before = editor.before.slice(0, editor.before.length - word.length) + start;
  }

  private recall(step: number): void {
    const { recalled, editor } = this;
    const queries = this.history.entries.filter((entry) => !entry.startsWith('.')).map(onOneLine);
    if (recalled.steps === 0) recalled.draft = editor.text;
    const earlier = queries.filter((query) => query !== recalled.draft);
    recalled.steps = Math.min(recalled.steps + step, earlier.length);
    editor.text = earlier[recalled.steps - 1] ?? recalled.draft;
  }
}
