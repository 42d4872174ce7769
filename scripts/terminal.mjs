// Runs a command on a real pseudo-terminal, which util-linux's "script" provides, and reads its screen as xterm.js draws it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import xterm from '@xterm/headless';

export const KEYS = {
  enter: '\r',
  escape: '\x1b',
  tab: '\t',
  up: '\x1b[A',
  down: '\x1b[B',
  right: '\x1b[C',
  ctrlC: '\x03',
  ctrlD: '\x04',
};
const PATIENCE_MS = 60_000;

export class Terminal {
  /** All that the command has written. */
  raw = '';
  #onDraw = () => {};

  /** In the shell command, `drey` is the built one. */
  constructor(command, { cols = 80, rows = 24, cwd, env } = {}) {
    const drey = `drey() { "${process.execPath}" "${import.meta.dirname}/../dist/cli/main.js" "$@"; }`;
    const { NO_COLOR, FORCE_COLOR, CI, ...inherited } = process.env;
    this.xterm = new xterm.Terminal({ cols, rows, allowProposedApi: true });
    this.xterm.onTitleChange((title) => (this.title = title));
    this.child = spawn(
      'script',
      ['-qefc', `stty cols ${cols} rows ${rows}; printf '\\033]0;%s\\007' $(tty); ${drey}; ${command}`, '/dev/null'],
      {
        cwd,
        env: { ...inherited, SHELL: '/bin/bash', TERM: 'xterm-256color', ...env },
      },
    );
    this.exit = once(this.child, 'close').then(([code]) => code);
    this.child.stdout.setEncoding('utf8').on('data', (text) => {
      this.raw += text;
      this.xterm.write(text, () => this.#onDraw());
    });
  }

  get lines() {
    const { active } = this.xterm.buffer;
    return Array.from({ length: this.xterm.rows }, (_, row) => active.getLine(active.baseY + row));
  }

  get text() {
    return this.lines.map((line) => line.translateToString(true)).join('\n');
  }

  /** Types the keys, if any, and resolves once the screen shows `wanted`: text, a pattern or a test. */
  until(wanted, keys = '') {
    const shows =
      typeof wanted === 'function' ? wanted : (text) => (wanted.test ? wanted.test(text) : text.includes(wanted));
    return new Promise((resolve, reject) => {
      const timeout = setTimeout(
        () => reject(new Error(`The screen never showed ${wanted}:\n${this.text}`)),
        PATIENCE_MS,
      );
      this.#onDraw = () => shows(this.text) && resolve(clearTimeout(timeout) ?? this.text);
      if (keys === '') this.#onDraw();
      else this.child.stdin.write(keys);
    });
  }

  resize(cols, rows) {
    this.xterm.resize(cols, rows);
    execFileSync('stty', ['-F', this.title, 'cols', String(cols), 'rows', String(rows)]);
  }

  close() {
    this.child.kill();
  }
}
