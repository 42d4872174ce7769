// Gives each distinct key a small number, its slot, by which all its state is addressed. Nothing here is on V8's heap.
//   cells: open addressing over pairs of   hash | where the key's words start in the arena (0 if free)
//   arena: for each key                    slot | word count | words
import { randomInt } from 'node:crypto';
import { murmurFinish, murmurMix } from './key-groups.ts';
import { type Keys, Words } from './words.ts';

const HEADER = 2;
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
  /** For each hash, the start of the first key that has it, or 0. */
  private readonly guesses = new Int32Array(STRIDE);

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
      this.guess(keys, first, count);
      this.confirm(keys, first, count, slots);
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

  /** A look-up is bound by two cache misses. They overlap only in loops that have no branch that waits for them. */
  private guess({ words, bounds }: Keys, first: number, count: number): void {
    const { cells, hashes, guesses } = this;
    const arena = this.arena.words;
    const mask = cells.length - 2;
    for (let index = 0; index < count; index++)
      hashes[index] = hashWords(words, bounds[first + index]!, bounds[first + index + 1]!);
    let touched = touchCells(cells, hashes, count);
    for (let index = 0; index < count; index++) {
      const hash = hashes[index]!;
      let cell = (hash << 1) & mask;
      while (cells[cell] !== hash && cells[cell + 1] !== 0) cell = (cell + 2) & mask;
      guesses[index] = cells[cell + 1]!;
    }
    const lastWord = bounds[first + 1]! - bounds[first]! - 1; // keys tend to be of one length
    for (let index = 0; index < count; index++) {
      const start = Math.max(guesses[index]!, HEADER);
      touched ^= arena[start - HEADER]! ^ arena[start + lastWord]!;
    }
    this.touched = touched & 1;
  }

  private confirm(keys: Keys, first: number, count: number, slots: Int32Array): void {
    const { words, bounds } = keys;
    const { hashes, guesses } = this;
    const arena = this.arena.words;
    for (let index = 0; index < count; index++) {
      const start = guesses[index]!;
      const from = bounds[first + index]!;
      const isRight = start !== 0 && isKeyAt(arena, start, words, from, bounds[first + index + 1]! - from);
      slots[first + index] = isRight ? arena[start - HEADER]! : this.probe(keys, first + index, hashes[index]!);
    }
  }

  private probe({ words, bounds }: Keys, index: number, hash: number): number {
    const { cells } = this;
    const arena = this.arena.words;
    const mask = cells.length - 2;
    const from = bounds[index]!;
    const length = bounds[index + 1]! - from;
    let cell = (hash << 1) & mask;
    for (let start: number; (start = cells[cell + 1]!) !== 0; cell = (cell + 2) & mask) {
      if (cells[cell] === hash && isKeyAt(arena, start, words, from, length)) return arena[start - HEADER]!;
    }
    const slot = this.freeCount > 0 ? this.freeSlots[--this.freeCount]! : this.slotCount++;
    cells[cell] = hash;
    cells[cell + 1] = this.append(slot, words, from, length);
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
    const length = 2 * 2 ** Math.ceil(Math.log2(capacity / LOAD));
    // A page that is written before it is read takes one fault instead of two.
    const cells = (this.cells.length === length ? this.cells : new Int32Array(length)).fill(0);
    const mask = cells.length - 2;
    const { words, end } = this.arena;
    const { hashes } = this;
    for (let start = HEADER; start <= end; ) {
      let count = 0;
      for (let at = start; at <= end && count < STRIDE; at += words[at - 1]! + HEADER) {
        hashes[count++] = hashWords(words, at, at + words[at - 1]!);
      }
      this.touched = touchCells(cells, hashes, count) & 1;
      for (let index = 0; index < count; index++, start += words[start - 1]! + HEADER) {
        let cell = (hashes[index]! << 1) & mask;
        while (cells[cell + 1] !== 0) cell = (cell + 2) & mask;
        cells[cell] = hashes[index]!;
        cells[cell + 1] = start;
      }
    }
    this.cells = cells;
  }
}

function touchCells(cells: Int32Array, hashes: Int32Array, count: number): number {
  const mask = cells.length - 2;
  let touched = 0;
  for (let index = 0; index < count; index++) touched ^= cells[(hashes[index]! << 1) & mask]!;
  return touched;
}

function isKeyAt(arena: Int32Array, start: number, words: Int32Array, from: number, length: number): boolean {
  for (let index = 0; index < length; index++) if (arena[start + index] !== words[from + index]) return false;
  return true;
}

function hashWords(words: Int32Array, start: number, end: number): number {
  let hash = SEED;
  for (let index = start; index < end; index++) hash = murmurMix(hash, words[index]!);
  return murmurFinish(hash);
}
