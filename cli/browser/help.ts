// Hints and help are written from the bindings, so they cannot go out of date.
import { styled } from '../terminal.ts';
import { cut, padded } from '../text-width.ts';
import type { Binding } from './screen.ts';

const NAMES: Record<string, string> = {
  up: '↑',
  down: '↓',
  left: '←',
  right: '→',
  escape: 'Esc',
  pageup: 'PgUp',
  pagedown: 'PgDn',
};
/** When the hints do not all fit, they go in this order, and then from the end. */
const SPARE = ['diff', 'compaction', 'export', 'where', 'charts', 'clear', 'jump', 'quit', 'SQL', 'sort', 'filter'];
const HELP_COLUMN = 66;

function nameOf(key: string): string {
  if (key.startsWith('ctrl+')) return `^${key.slice(5).toUpperCase()}`;
  return NAMES[key] ?? (key.length > 1 ? key[0]!.toUpperCase() + key.slice(1) : key);
}

export function hintLine(bindings: readonly Binding[], width: number): string {
  const hints = bindings.flatMap(({ keys, hint }) => (hint ? [{ key: nameOf(keys[0]!), hint }] : []));
  while (hints.length > 1 && hints.reduce((sum, { key, hint }) => sum + key.length + hint.length + 3, -2) > width) {
    const spare = SPARE.map((word) => hints.findIndex(({ hint }) => hint === word)).find((index) => index >= 0);
    hints.splice(spare ?? -1, 1);
  }
  return hints.map(({ key, hint }) => `${styled('bold', key)} ${styled('dim', hint)}`).join('  ');
}

export function helpLines(bindings: readonly Binding[], width: number): string[] {
  const room = Math.min(width, HELP_COLUMN);
  const lines = bindings.map(
    ({ keys, does }) =>
      `  ${styled('bold', padded(keys.map(nameOf).join(' '), 20))}${padded(cut(does, room - 22), room - 22)}`,
  );
  const height = width >= 2 * HELP_COLUMN ? Math.ceil(lines.length / 2) : lines.length;
  return ['', ...lines.slice(0, height).map((line, index) => (line + (lines[height + index] ?? '')).trimEnd())];
}
