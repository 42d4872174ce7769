/** V8 refuses a Map more than 2^24 entries, counting some that have been deleted. */
const MOST_ENTRIES = 2 ** 22;

/** A Map with no limit on its size. No value may be undefined. */
export class LargeMap<K, V> {
  private maps = [new Map<K, V>()];

  constructor(private readonly mostEntries = MOST_ENTRIES) {}

  get size(): number {
    return this.maps.reduce((sum, { size }) => sum + size, 0);
  }

  get(key: K): V | undefined {
    const { maps } = this;
    let value = maps[0]!.get(key);
    for (let index = 1; value === undefined && index < maps.length; index++) value = maps[index]!.get(key);
    return value;
  }

  set(key: K, value: V): void {
    const { maps } = this;
    let map = maps[0];
    if (maps.length > 1 || map!.size >= this.mostEntries) {
      map = maps.find((each) => each.has(key)) ?? maps.find(({ size }) => size < this.mostEntries);
      if (!map) maps.push((map = new Map()));
    }
    map!.set(key, value);
  }

  delete(key: K): void {
    for (const map of this.maps) if (map.delete(key)) return;
  }

  *values(): Generator<V> {
    for (const map of this.maps) yield* map.values();
  }
}
