// What a terminal sends, as keys. Ink's own reader takes Delete for Backspace, and loses keys that come at once.
import { onOneLine } from '../shell/history.ts';

/** A key's name, and the text that it types. */
export type Press = readonly [key: string, text?: string];

const [ESCAPE, PASTE_START, PASTE_END] = ['\x1b', '\x1b[200~', '\x1b[201~'];
/** What follows Esc for a key such as an arrow. A modifier is passed over. */
const SEQUENCE = /^[[O](\d*)[\d;]*([~A-Za-z]|$)/;
const SEQUENCE_NAMES: Record<string, string> = {
  ...{ A: 'up', B: 'down', C: 'right', D: 'left', H: 'home', F: 'end' },
  ...{ 1: 'home', 3: 'delete', 4: 'end', 5: 'pageup', 6: 'pagedown', 7: 'home', 8: 'end' },
};
const LETTER_NAMES: Record<string, string> = {
  ...{ '\r': 'enter', '\n': 'enter', '\t': 'tab', ' ': 'space' },
  ...{ '\x7f': 'backspace', '\b': 'backspace', [ESCAPE]: 'escape' },
};

export class KeyReader {
  /** A paste or a sequence may come in pieces. */
  private rest = '';

  *read(input: string): Generator<Press> {
    for (this.rest += input; this.rest !== ''; ) {
      const { rest } = this;
      const sequence = rest[0] === ESCAPE && SEQUENCE.exec(rest.slice(1));
      if (rest.startsWith(PASTE_START)) {
        const end = rest.indexOf(PASTE_END);
        if (end < 0) return;
        this.rest = rest.slice(end + PASTE_END.length);
        const lines = rest.slice(PASTE_START.length, end).replace(/\r\n?/g, '\n');
        yield ['', onOneLine(lines.replace(/\n+$/, '')).replaceAll('\t', ' ')];
      } else if (sequence) {
        const [whole, number, last] = sequence;
        if (last === '') return;
        this.rest = rest.slice(1 + whole.length);
        yield [SEQUENCE_NAMES[last === '~' ? number! : last!] ?? ''];
      } else {
        const [letter = ''] = rest;
        this.rest = rest.slice(letter.length);
        if (letter >= ' ' && letter !== '\x7f') yield [LETTER_NAMES[letter] ?? letter, letter];
        else yield [LETTER_NAMES[letter] ?? `ctrl+${String.fromCharCode(96 + letter.charCodeAt(0))}`];
      }
    }
  }
}
