// A screen turns its state into lines, and says what each key does. It knows nothing of Ink or of the terminal.
import type { Savepoint } from '../../toolkit.ts';
import type { Work } from './work.ts';

/** One row of the table from which keys are obeyed, and hints and help are written. */
export interface Binding {
  /** Such as `'j'`, `'down'` or `'ctrl+d'`. */
  readonly keys: readonly string[];
  readonly does: string;
  /** A word for the line of hints. Without one, it is only in the help. */
  readonly hint?: string;
  run(): unknown;
}

export interface Screen {
  /** Its step in the breadcrumb. */
  readonly title: string;
  readonly savepoint?: Savepoint;
  /** What it shows, as a query. */
  readonly sql?: string;
  readonly work?: Work;
  /** For the status line. */
  readonly position?: string;
  /** Whether it takes text, so that letters are not commands. */
  readonly isTyping?: boolean;
  bindings(): readonly Binding[];
  type?(text: string): void;
  /** At most `height` lines of at most `width` cells, with all text from outside made harmless. */
  render(width: number, height: number): string[];
  /** Another screen has come over it, or it is closing. */
  hide?(): void;
}

/** What a screen can ask of the browser. */
export interface Navigator {
  open(screen: Screen): void;
  /** Asks for a line of text. Esc gives no answer. */
  ask(label: string, initial: string, onAnswer: (text: string) => unknown): void;
  say(news: string): void;
  /** Something has changed that no key press caused. */
  changed(): void;
}
