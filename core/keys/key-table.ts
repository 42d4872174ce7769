// Gives each distinct key a small number, its slot, by which all its state is addressed. Nothing here is on V8's heap.
//   arena: for each key          slot | word count | words
//   cells: for a short key       slot + 1 | its words, padded with zeros
//          for a long key        ~slot | hash | where its words start in the arena | nothing
// The cells are open addressing, and a free one begins with 0. A short key is found with one cache miss, others with two.
import { randomInt } from 'node:crypto';
import { type Keys, Words } from './words.ts';

const HEADER = 2;
const CELL = 4;
/** The most words of a short key: text of eight bytes, or a number. */
const SHORT = 3;
/** The number of cells is a power of two, and at most three in four are taken. */
const LOAD = 0.75;
const MIN_CAPACITY = 384;
/** Unused keys are dropped only once a fifth of the slots may hold them. */
const SPARE = 1.25;
/** As many look-ups as have their cache misses overlapped. */
const STRIDE = 256;
/** Unknown to whoever chooses the keys, so that they cannot choose collisions. */
const SEED = randomInt(2 ** 30);

/** What the table's user keeps by slot. */
export interface SlotOwner {
  /** A slot for which this is false may be given to another key. */
  isInUse(slot: number): boolean;
  /** Slots will be below `capacity`, a multiple of 4, from now on. */
  grow(capacity: number): void;
  /** How many keys it expects to have at most, if it knows. */
  mostKeys?(): number;
}

export class KeyTable {
  readonly arena = new Words();
  /** Where each slot's key starts in the arena; 0 for a free slot. */
  starts = new Int32Array(0);
  /** One more than the highest slot ever used. */
  slotCount = 0;
  /** Changes whenever a slot may have lost its key. */
  generation = 0;
  /** Keeps loads that exist only to warm the cache from being optimised away. */
  touched = 0;

  private cells = new Int32Array(0);
  private keyCount = 0;
  private freeSlots = new Int32Array(0);
  private freeCount = 0;
  private readonly hashes = new Int32Array(STRIDE);

  constructor(private readonly owner: SlotOwner) {}

  /** Fills `slots` for all of `keys`, adding those that are new. Slots from earlier calls hold only while in use. */
  find(keys: Keys, slots: Int32Array): void {
    this.reserve(keys.count);
    const needed = keys.bounds[keys.count]! + HEADER * keys.count;
    if (this.arena.end + needed > this.arena.words.length) {
      // Room for a full table of such keys costs nothing until it is used, and saves copying the arena again.
      const perKey = (this.arena.end + needed) / (this.keyCount + keys.count);
      this.arena.reserve(needed + Math.min(Math.ceil(perKey * (this.starts.length - this.keyCount)), 1 << 28));
    }
    for (let first = 0; first < keys.count; first += STRIDE) {
      const count = Math.min(STRIDE, keys.count - first);
      this.prefetchCells(keys, first, count);
      this.resolve(keys, first, count, slots);
    }
  }

  /** Loads the keys of some slots into the processor's cache. */
  prefetch(slots: Int32Array, count: number): void {
    let touched = 0;
    for (let index = 0; index < count; index++) touched ^= this.arena.words[this.starts[slots[index]!]!]!;
    this.touched = touched & 1;
  }

  wordCount(slot: number): number {
    return this.arena.words[this.starts[slot]! - 1]!;
  }

  hashOf(slot: number): number {
    return hashWords(this.arena.words, this.starts[slot]!, this.starts[slot]! + this.wordCount(slot));
  }

  /** Appends a slot's key to `out`. */
  copyKey(slot: number, out: Words): void {
    out.append(this.arena.words, this.starts[slot]!, this.wordCount(slot));
  }

  /** Makes room for `count` more keys. Unused keys are dropped here, all at once, so removal costs nothing elsewhere. */
  reserve(count: number): void {
    if (this.keyCount + count <= this.starts.length) return;
    this.dropUnused();
    const needed = SPARE * this.keyCount + count;
    let capacity = Math.max(this.starts.length, MIN_CAPACITY);
    if (needed > this.starts.length) {
      const enough = Math.max(SPARE * (this.owner.mostKeys?.() ?? Infinity) + count, needed * 1.1);
      while (needed > capacity) capacity *= 2;
      capacity = 4 * Math.ceil(Math.min(capacity, enough) / 4);
      const starts = new Int32Array(capacity);
      starts.set(this.starts);
      this.starts = starts;
      this.owner.grow(capacity);
    }
    this.rehash(capacity);
  }

  /** Cache misses overlap only in loops that have no branch that waits for them. */
  private prefetchCells({ words, bounds }: Keys, first: number, count: number): void {
    const { cells, hashes } = this;
    for (let index = 0, from = bounds[first]!; index < count; index++)
      hashes[index] = hashWords(words, from, (from = bounds[first + index + 1]!));
    this.touched = touchCells(cells, hashes, count) & 1;
    const meanLength = ((bounds[first + count]! - bounds[first]!) / count) | 0;
    if (bounds[first + count]! - bounds[first]! > SHORT * count)
      this.touched = touchLongKeys(cells, this.arena.words, hashes, count, meanLength) & 1;
  }

  private resolve({ words, bounds }: Keys, first: number, count: number, slots: Int32Array): void {
    const { cells, hashes } = this;
    const arena = this.arena.words;
    for (let index = 0, from = bounds[first]!; index < count; index++) {
      const end = bounds[first + index + 1]!;
      const hash = hashes[index]!;
      const cell =
        end - from > SHORT
          ? cellOfLong(cells, hash, arena, words, from, end)
          : cellOfShort(cells, hash, words, from, end);
      const mark = cells[cell]!;
      slots[first + index] = mark > 0 ? mark - 1 : mark < 0 ? ~mark : this.add(cell, hash, words, from, end - from);
      from = end;
    }
  }

  private add(cell: number, hash: number, words: Int32Array, from: number, length: number): number {
    const slot = this.freeCount > 0 ? this.freeSlots[--this.freeCount]! : this.slotCount++;
    fillCell(this.cells, cell, hash, this.arena.words, this.append(slot, words, from, length));
    this.keyCount++;
    return slot;
  }

  private append(slot: number, words: Int32Array, from: number, length: number): number {
    const arena = this.arena.words;
    const start = this.arena.end + HEADER;
    arena[start - 2] = slot;
    arena[start - 1] = length;
    for (let index = 0; index < length; index++) arena[start + index] = words[from + index]!;
    this.arena.end = start + length;
    this.starts[slot] = start;
    return start;
  }

  private dropUnused(): void {
    const { words, end } = this.arena;
    this.arena.end = 0;
    this.generation++;
    for (let start = HEADER; start <= end; ) {
      const slot = words[start - 2]!;
      const length = words[start - 1]!;
      if (this.owner.isInUse(slot)) {
        this.append(slot, words, start, length);
      } else {
        this.starts[slot] = 0;
        this.keyCount--;
      }
      start += length + HEADER;
    }
    this.freeSlots = new Int32Array(this.slotCount - this.keyCount);
    this.freeCount = 0;
    for (let slot = this.slotCount - 1; slot >= 0; slot--)
      if (this.starts[slot] === 0) this.freeSlots[this.freeCount++] = slot;
  }

  private rehash(capacity: number): void {
    const length = CELL * 2 ** Math.ceil(Math.log2(capacity / LOAD));
    // A page that is written before it is read takes one fault instead of two.
    const cells = (this.cells.length === length ? this.cells : new Int32Array(length)).fill(0);
    const mask = cells.length - CELL;
    const { words, end } = this.arena;
    const { hashes } = this;
    for (let start = HEADER; start <= end; ) {
      let count = 0;
      for (let at = start; at <= end && count < STRIDE; at += words[at - 1]! + HEADER) {
        hashes[count++] = hashWords(words, at, at + words[at - 1]!);
      }
      this.touched = touchCells(cells, hashes, count) & 1;
      for (let index = 0; index < count; index++, start += words[start - 1]! + HEADER) {
        let cell = (hashes[index]! << 2) & mask;
        while (cells[cell] !== 0) cell = (cell + CELL) & mask;
        fillCell(cells, cell, hashes[index]!, words, start);
      }
    }
    this.cells = cells;
  }
}

/** For the key at `start` in the arena. */
function fillCell(cells: Int32Array, cell: number, hash: number, arena: Int32Array, start: number): void {
  const slot = arena[start - 2]!;
  const length = arena[start - 1]!;
  if (length > SHORT) {
    cells[cell] = ~slot;
    cells[cell + 1] = hash;
    cells[cell + 2] = start;
  } else {
    cells[cell] = slot + 1;
    for (let index = 0; index < length; index++) cells[cell + 1 + index] = arena[start + index]!;
  }
}

// These two give the cell that holds a key, or else the free one that is to.

function cellOfShort(cells: Int32Array, hash: number, words: Int32Array, from: number, end: number): number {
  const mask = cells.length - CELL;
  const first = from < end ? words[from]! : 0;
  const second = from + 1 < end ? words[from + 1]! : 0;
  const third = from + 2 < end ? words[from + 2]! : 0;
  for (let cell = (hash << 2) & mask; ; cell = (cell + CELL) & mask) {
    const mark = cells[cell]!;
    const difference = (cells[cell + 1]! ^ first) | (cells[cell + 2]! ^ second) | (cells[cell + 3]! ^ third);
    if ((difference === 0 && mark > 0) || mark === 0) return cell;
  }
}

function cellOfLong(
  cells: Int32Array,
  hash: number,
  arena: Int32Array,
  words: Int32Array,
  from: number,
  end: number,
): number {
  const mask = cells.length - CELL;
  for (let cell = (hash << 2) & mask; ; cell = (cell + CELL) & mask) {
    const mark = cells[cell]!;
    if (mark === 0 || (cells[cell + 1] === hash && mark < 0 && isKeyAt(arena, cells[cell + 2]!, words, from, end)))
      return cell;
  }
}

function touchCells(cells: Int32Array, hashes: Int32Array, count: number): number {
  const mask = cells.length - CELL;
  let touched = 0;
  for (let index = 0; index < count; index++) touched ^= cells[(hashes[index]! << 2) & mask]!;
  return touched;
}

function touchLongKeys(
  cells: Int32Array,
  arena: Int32Array,
  hashes: Int32Array,
  count: number,
  length: number,
): number {
  const mask = cells.length - CELL;
  let touched = 0;
  for (let index = 0; index < count; index++) {
    const hash = hashes[index]!;
    let cell = (hash << 2) & mask;
    while (cells[cell + 1] !== hash && cells[cell] !== 0) cell = (cell + CELL) & mask;
    const start = cells[cell]! < 0 ? cells[cell + 2]! : 0;
    touched ^= arena[start]! ^ arena[Math.min(start + length, arena.length) - 1]!;
  }
  return touched;
}

function isKeyAt(arena: Int32Array, start: number, words: Int32Array, from: number, end: number): boolean {
  for (let at = from; at < end; at++) if (arena[start++] !== words[at]) return false;
  return true;
}

function hashWords(words: Int32Array, start: number, end: number): number {
  let hash = SEED;
  for (let index = start; index < end; index++) hash = stirred(hash ^ words[index]!);
  return stirred(hash);
}

function stirred(hash: number): number {
  const product = Math.imul(hash, 0x9e3779b1);
  return product ^ (product >>> 15);
}
