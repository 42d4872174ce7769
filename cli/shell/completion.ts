import type { TableOutline } from '../../toolkit.ts';

const KEYWORDS =
  'SELECT FROM WHERE GROUP ORDER LIMIT HAVING JOIN USING DISTINCT DESCRIBE SUMMARIZE BETWEEN UNION'.split(' ');

export interface Completion {
  /** The end of the text that a choice replaces. */
  readonly word: string;
  readonly choices: readonly string[];
}

/** Tables where one is due, and otherwise the columns of the tables that the whole query names, or of all. */
export function complete(before: string, query: string, tables: readonly TableOutline[]): Completion {
  const word = /(?:"[^"]*"|[\p{L}\d_.])*(?:"[^"]*)?$/u.exec(before.slice(-200))![0];
  const lead = before.slice(0, before.length - word.length);
  const bare = (text: string) => text.replaceAll('"', '').toLowerCase();
  const named = tables.filter(({ shortSql }) =>
    new RegExp(`(?<![\\p{L}\\d_])${bare(shortSql).replace(/[^\p{L}\d_]/gu, '.')}(?![\\p{L}\\d_])`, 'u').test(
      bare(query),
    ),
  );
  const candidates = /(\b(from|join|describe|summarize)|^\.schema)\s+$/i.test(lead)
    ? tables.flatMap(({ sql, shortSql }) => (word === '' ? sql : [sql, shortSql]))
    : [
        ...(named.length > 0 ? named : tables).flatMap(({ columns }) => columns.map(({ sql }) => sql)),
        ...(word === ''
          ? []
          : KEYWORDS.map((keyword) => (word === word.toLowerCase() ? keyword.toLowerCase() : keyword))),
      ];
  return { word, choices: [...new Set(candidates)].filter((choice) => bare(choice).startsWith(bare(word))) };
}

export function commonStart([first = '', ...others]: readonly string[]): string {
  let length = first.length;
  while (others.some((other) => !other.startsWith(first.slice(0, length)))) length--;
  return first.slice(0, length);
}
