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
