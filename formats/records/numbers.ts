// Numbers as people write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5.
import { Unreadable } from './format.ts';

export type DecimalMark = '.' | ',';

const spelling = (group: string, mark: string) =>
  new RegExp(
    `^[+-]?(?=${mark}?\\d)(?:\\d*|[1-9]\\d{0,2}(?:[${group}' \\u00a0\\u202f]\\d{3})+)(?:${mark}\\d*)?(?:e[+-]?\\d+)?$`,
    'i',
  );
const SPELLINGS = { '.': spelling(',', '\\.'), ',': spelling('.', ',') };
const PLAIN = { '.': /^-?\d+(?:\.\d+)?$/, ',': /^-?\d+$/ };

/** The mark that `text` must be using, if only one of them makes it a number. */
export function evidentMark(text: string): DecimalMark | undefined {
  const [point, comma] = [SPELLINGS['.'].test(text), SPELLINGS[','].test(text)];
  return point === comma ? undefined : point ? '.' : ',';
}

/** The number as JavaScript spells it, or undefined if it is none. With no `mark`, the text must show which it uses. */
export function plainNumber(written: string, mark: DecimalMark | undefined): string | undefined {
  if (PLAIN[mark ?? ','].test(written)) return written;
  const text = written.trim().replace('\u2212', '-');
  const used = mark ?? evidentMark(text);
  if (!SPELLINGS[used ?? '.'].test(text)) return undefined;
  if (used === undefined && /[.,]/.test(text)) {
    throw new Unreadable(
      `in "${text}" the mark could set off decimals or thousands`,
      "Say which mark is the decimal one: { decimalMark: ',' } or { decimalMark: '.' }.",
    );
  }
  return text.replace(used === ',' ? /[^\de,+-]/gi : /[^\de.+-]/gi, '').replace(',', '.');
}
