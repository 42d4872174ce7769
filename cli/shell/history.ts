import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

export const MOST_QUERIES = 500;

/** Earlier queries, the newest first. The shell and the browser share them. Where they cannot be kept, they are not. */
export class History {
  entries: string[];
  private readonly path =
    process.env.DREY_HISTORY ?? join(process.env.XDG_STATE_HOME || join(homedir(), '.local/state'), 'drey/history');

  constructor() {
    this.entries = this.read() ?? [];
  }

  add(query: string): void {
    this.entries = [...new Set([query, ...this.entries, ...(this.read() ?? [])])].slice(0, MOST_QUERIES);
    try {
      mkdirSync(dirname(this.path), { recursive: true });
      writeFileSync(this.path, JSON.stringify(this.entries, undefined, 1), { mode: 0o600 });
    } catch {}
  }

  private read(): string[] | undefined {
    try {
      return JSON.parse(readFileSync(this.path, 'utf8')).map(String);
    } catch {
      return undefined;
    }
  }
}

/** A comment would otherwise swallow the lines after it. */
export const onOneLine = (sql: string) =>
  sql.replace(/('[^']*'|"[^"]*")|(?:--[^\n]*)?\n\s*/g, (_, quoted) => quoted ?? ' ');
