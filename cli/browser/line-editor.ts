import { harmless, styled } from '../terminal.ts';
import { displayWidth, startOf, wrapped } from '../text-width.ts';
import type { Binding } from './screen.ts';

/** Text that is being typed: what is before the cursor, and what is after. */
export class LineEditor {
  after = '';

  constructor(public before = '') {}

  get text(): string {
    return this.before + this.after;
  }

  set text(text: string) {
    [this.before, this.after] = [text, ''];
  }

  type(text: string): void {
    this.before += text;
  }

  bindings(): Binding[] {
    const cutBefore = (pattern: RegExp) => {
      const end = pattern.exec(this.before)?.[0] ?? '';
      this.before = this.before.slice(0, this.before.length - end.length);
      return end;
    };
    const forward = () => {
      const [letter = ''] = this.after;
      [this.before, this.after] = [this.before + letter, this.after.slice(letter.length)];
    };
    return [
      { keys: ['left'], does: 'a letter back', run: () => (this.after = cutBefore(/.$/su) + this.after) },
      { keys: ['right'], does: 'a letter on', run: forward },
      { keys: ['home', 'ctrl+a'], does: 'to the start', run: () => ([this.before, this.after] = ['', this.text]) },
      { keys: ['end', 'ctrl+e'], does: 'to the end', run: () => ([this.before, this.after] = [this.text, '']) },
      { keys: ['backspace'], does: 'erase a letter', run: () => cutBefore(/.$/su) },
      { keys: ['delete'], does: 'erase the next letter', run: () => (this.after = this.after.replace(/^./su, '')) },
      { keys: ['ctrl+w'], does: 'erase a word', run: () => cutBefore(/\S*\s*$/) },
      { keys: ['ctrl+u'], does: 'erase up to here', hint: 'clear', run: () => (this.before = '') },
    ];
  }

  /** At most `height` lines, among them the cursor's. */
  render(width: number, height: number, hasCursor = true): string[] {
    const lines = wrapped(`${this.text} `, width);
    let [row, offset] = [0, harmless(this.before).length];
    while (row < lines.length - 1 && offset >= lines[row]!.length) offset -= lines[row++]!.length;
    const [start, rest] = [lines[row]!.slice(0, offset), lines[row]!.slice(offset)];
    const letter = startOf(rest, 1) || startOf(rest, 2);
    const marked = styled('inverse', letter);
    // Without colours the cursor needs a cell of its own.
    const cursor = marked === letter ? `▏${displayWidth(lines[row]!) < width ? letter : ''}` : marked;
    if (hasCursor) lines[row] = start + cursor + rest.slice(letter.length);
    const first = Math.max(0, row - height + 1);
    return lines.slice(first, first + height);
  }
}
