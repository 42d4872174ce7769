import { createInterface, type Interface } from 'node:readline';
import { counted, formatSeconds } from '../../core/units.ts';
import type { Savepoint } from '../../toolkit.ts';
import { reportError, say, styled } from '../terminal.ts';
import { complete } from './completion.ts';
import { History, MOST_QUERIES, onOneLine } from './history.ts';
import { COMMANDS, type FormatName, Interpreter } from './interpreter.ts';

/** The shell on a terminal. An error ends the statement, not the shell. */
export async function interact(savepoint: Savepoint, format: FormatName): Promise<void> {
  const [history, tables] = [new History(), savepoint.tables()];
  const dim = (text: string) => styled('dim', text, process.stderr);
  const shell = new Interpreter(savepoint, format, (rows, seconds) =>
    process.stderr.write(`${dim(`${counted(rows, 'row')} in ${formatSeconds(seconds)}`)}\n`),
  );
  const lines: Interface & { history?: string[] } = createInterface({
    input: process.stdin,
    output: process.stderr,
    history: history.entries.map(onOneLine),
    historySize: MOST_QUERIES,
    completer(line: string) {
      if (/^\.\w*$/.test(line)) return [Object.keys(COMMANDS).filter((name) => name.startsWith(line)), line];
      const { word, choices } = complete(shell.pending + line, shell.pending + lines.line, tables);
      return [choices, word];
    },
  });
  const prompt = () => {
    lines.setPrompt(shell.pending === '' ? 'drey> ' : '   …> ');
    lines.prompt();
  };
  let [running, typed]: [AbortController | undefined, string[]] = [undefined, []];
  // Pasted lines are echoed at once, so a prompt between them would land in front of a result.
  let waiting = 0;
  lines.on('line', () => waiting++);
  lines.on('SIGINT', () => {
    if (running) return running.abort();
    [shell.pending, typed] = ['', []];
    lines.write('', { ctrl: true, name: 'e' });
    lines.write('', { ctrl: true, name: 'u' });
    process.stderr.write('^C\n');
    prompt();
  });

  say(
    `${savepoint.contents.path}: ${counted(tables.length, 'table')}. End a query with ";". .tables lists them, and .help the rest.`,
  );
  prompt();
  for await (const line of lines) {
    typed.push(line);
    await shell.feed(line, (running = new AbortController()).signal).catch(reportError);
    running = undefined;
    const entry = shell.pending === '' ? typed.splice(0).join('\n').trim() : '';
    if (entry !== '') history.add(entry);
    if (entry !== '') lines.history = history.entries.map(onOneLine); // a whole statement comes back, not its last line
    if (shell.hasQuit) break;
    if (--waiting === 0) prompt();
  }
  lines.close();
  if (!shell.hasQuit) process.stderr.write('\n');
}
