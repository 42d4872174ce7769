/** SQL ignores case in names, and has none that is empty or holds a NUL. A name that would clash gets a number. */
export function distinctNames(names: readonly string[], reserved: readonly string[] = []): string[] {
  const taken = new Set(['', ...reserved]);
  const wanted = names.map((name) => name.replaceAll('\0', '_'));
  const spokenFor = new Set(wanted.map(folded));
  return wanted.map((name) => {
    let distinct = name;
    for (let number = 1; taken.has(folded(distinct)) || (distinct !== name && spokenFor.has(folded(distinct))); ) {
      distinct = `${name}_${number++}`;
    }
    taken.add(folded(distinct));
    return distinct;
  });
}

/** A name as DuckDB compares it: only the case of ASCII letters is ignored. */
export function folded(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

export const quoted = (name: string) => `"${name.replaceAll('"', '""')}"`;
export const pathName = (path: readonly string[]) => path.map(quoted).join('.');

export const literal = (text: string) => `'${text.replaceAll("'", "''")}'`;

/** The words that DuckDB does not take as a name, unless they follow a dot. */
const KEYWORDS = new Set(
  `all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case cast check collate
  collation column columns concurrently constraint create cross default deferrable desc describe distinct do else end except
  false fetch for foreign freeze from full generated glob group having ilike in initially inner intersect into is isnull join
  lambda lateral leading left like limit map natural not notnull null offset on only or order outer overlaps pivot
  pivot_longer pivot_wider placing positional primary qualify references returning right select semi show similar some struct
  summarize symmetric table tablesample then to trailing true try_cast union unique unpack unpivot using variadic verbose when
  where window with`.split(/\s+/),
);

/** A dotted name, with quotes only where they are needed. */
export function asTyped(path: readonly string[]): string {
  const isBare = (name: string, index: number) =>
    /^[a-z_]\w*$/i.test(name) && (index > 0 || !KEYWORDS.has(folded(name)));
  return path.map((name, index) => (isBare(name, index) ? name : quoted(name))).join('.');
}
