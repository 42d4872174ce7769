import { DreyError, messageOf } from '../../core/errors.ts';
import { formatCount, formatSeconds } from '../../core/units.ts';
import type { QueryOptions, ToolOptions } from '../../toolkit.ts';
import { styled } from '../terminal.ts';
import { wrapped } from '../text-width.ts';

/** What a tool or a query needs to be cancelled and to report. */
export interface Watch {
  readonly tool: ToolOptions;
  readonly query: QueryOptions & { readonly signal: AbortSignal };
}

/** The slow work of a screen. It runs behind the keys, and new work replaces old. */
export class Work {
  error: unknown;
  seconds = 0;
  private running: { controller: AbortController; startedAt: number; progress: string } | undefined;

  constructor(private readonly changed: () => void) {}

  get isRunning(): boolean {
    return this.running !== undefined;
  }

  get status(): string | undefined {
    const { running } = this;
    return running && `${running.progress}  ${formatSeconds((performance.now() - running.startedAt) / 1000)}`;
  }

  /** `task` gives what to do with its result, which is done only if the result is still wanted. */
  start(doing: string, task: (watch: Watch) => Promise<() => void>): void {
    this.drop();
    const controller = new AbortController();
    const running = (this.running = { controller, startedAt: performance.now(), progress: `${doing}…` });
    const note = (what: string, rows: number, total?: number) =>
      void (running.progress = `${what}: ${formatCount(rows)}${total ? ` of ${formatCount(total)}` : ''} rows`);
    const { signal } = controller;
    const ticker = setInterval(this.changed, 200).unref();
    this.error = undefined;
    task({
      tool: { signal, onProgress: ({ doing, table, rows, total }) => note(`${doing} ${table}`, rows, total) },
      query: { signal, onProgress: (rows, total) => note(doing, rows, total) },
    })
      .then((use) => signal.aborted || use())
      .catch((error) => signal.aborted || (this.error = error))
      .finally(() => {
        clearInterval(ticker);
        if (this.running !== running) return;
        [this.running, this.seconds] = [undefined, (performance.now() - running.startedAt) / 1000];
        this.changed();
      });
  }

  /** At the user's wish. */
  cancel(): void {
    this.drop();
    this.error = new DreyError('STOPPED', 'Cancelled.');
  }

  drop(): void {
    this.running?.controller.abort();
    this.running = undefined;
  }

  errorLines(width: number): string[] {
    const { error } = this;
    if (error === undefined) return [];
    const lines = (text = '') =>
      (text === '' ? [] : text.slice(0, 4000).split('\n')).flatMap((line) => wrapped(line, width - 2));
    const edge = styled('red', '│ ');
    return [
      ...lines(messageOf(error)).map((line) => edge + line),
      ...lines((error as DreyError).hint).map((line) => edge + styled('dim', line)),
    ];
  }
}
