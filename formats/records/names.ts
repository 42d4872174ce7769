const MAX_REMEMBERED = 1000;
/** Normalising is slow, and files repeat their names. */
const remembered = new Map<string, string>();

/** Names match whatever their case, spaces and punctuation: `Order ID` is `order_id` is `orderId`. */
export function looseName(name: string): string {
  let loose = remembered.get(name);
  if (loose === undefined) {
    const folded = name.normalize('NFKC').toLowerCase();
    loose = folded.replace(/[^\p{L}\p{M}\p{N}]/gu, '') || name;
    if (remembered.size >= MAX_REMEMBERED) remembered.clear();
    remembered.set(name, loose);
  }
  return loose;
}

const tidy = (word: string) => word.normalize('NFKC').trim().replace(/\s+/g, ' ');

/**
 * Finds the one member of an enum that some text spells, whatever its case, spacing and Unicode form.
 * Punctuation counts, unlike in a name: the grade `A-` is not `A`.
 */
export function memberFinder(members: readonly unknown[]): (text: string) => string | undefined {
  const words = members.filter((member) => typeof member === 'string');
  const exact = new Map(words.map((word) => [word, word]));
  const [byTidy, byCase] = [tidy, (word: string) => tidy(word).toLowerCase()].map((fold) => {
    const folded = new Map<string, string | undefined>();
    for (const word of exact.keys()) folded.set(fold(word), folded.has(fold(word)) ? undefined : word);
    return (text: string) => folded.get(fold(text));
  });
  return (text) => exact.get(text) ?? byTidy!(text) ?? byCase!(text);
}
