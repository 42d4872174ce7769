/** Sorts `rows` by their rank, which is below `ranks`, keeping ties in order. Those of rank `r` end at `ends[r]`. */
export function sortByRank(
  rankOf: Int32Array,
  ranks: number,
  rows?: Int32Array,
): { rows: Int32Array; ends: Int32Array } {
  const ends = new Int32Array(ranks + 1);
  for (let row = 0; row < rankOf.length; row++) ends[rankOf[row]! + 1]!++;
  for (let rank = 1; rank < ranks; rank++) ends[rank]! += ends[rank - 1]!;
  const sorted = new Int32Array(rankOf.length);
  for (let index = 0; index < sorted.length; index++) {
    const row = rows ? rows[index]! : index;
    sorted[ends[rankOf[row]!]!++] = row;
  }
  return { rows: sorted, ends: ends.subarray(0, ranks) };
}
