// Text measured in the cells of a terminal, where a Chinese letter or an emoji takes two.
import { createRequire } from 'node:module';
import { harmless } from './terminal.ts';

const isPlain = (text: string) => /^[ -~─-▟…→·]*$/.test(text);
/** Slow to load, too. */
let stringWidth: ((text: string) => number) | undefined;
let segmenter: Intl.Segmenter | undefined;

/** Measuring is slow, and most text needs none. */
export function displayWidth(text: string): number {
  return isPlain(text) ? text.length : (stringWidth ??= createRequire(import.meta.url)('string-width').default)(text);
}

/** The longest start of `text` that fits. */
export function startOf(text: string, width: number): string {
  if (isPlain(text)) return text.slice(0, Math.max(0, width));
  let [kept, left] = ['', width];
  for (const { segment } of (segmenter ??= new Intl.Segmenter()).segment(text)) {
    if ((left -= displayWidth(segment)) < 0) break;
    kept += segment;
  }
  return kept;
}

/** Any text, made harmless and cut to fit. */
export function cut(given: string, width: number): string {
  const text = harmless(given.slice(0, 8 * width + 8));
  return displayWidth(text) <= width ? text : `${startOf(text, width - 1)}${width > 0 ? '…' : ''}`;
}

export function padded(text: string, width: number, alignRight = false): string {
  const padding = ' '.repeat(Math.max(0, width - displayWidth(text)));
  return alignRight ? padding + text : text + padding;
}

/** Any text, made harmless and broken into lines, at blanks where there are any. */
export function wrapped(given: string, width: number): string[] {
  const lines: string[] = [];
  for (let text = harmless(given); text !== '' || lines.length === 0; text = text.slice(lines.at(-1)!.length)) {
    const most = startOf(text.slice(0, 8 * width), Math.max(2, width)) || text.slice(0, 1);
    const blank = most.length < text.length ? most.lastIndexOf(' ') : -1;
    lines.push(blank > width / 2 ? most.slice(0, blank + 1) : most);
  }
  return lines;
}
