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
