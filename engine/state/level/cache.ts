// The level backend: the stores in memory are a write-back cache, and a key that leaves it goes to disk whole, as
//   for each time domain: when it is indexed, if it is      for each store: its place in the ledger | its entries
// A key is saved before it leaves, so a checkpoint never reads the disk, and the ledgers list every key that is there.
import type { KeyTable } from '../../../core/keys/key-table.ts';
import { KeyList } from '../../../core/keys/words.ts';
import { Packer } from '../../../core/packing/packer.ts';
import { Unpacker } from '../../../core/packing/unpacker.ts';
import type { KeyedSaver } from '../keyed-saver.ts';
import { grown, UNWRITTEN } from '../marks.ts';
import { PLACE, type SavedStore } from '../saved-store.ts';
import { DOMAINS, type TimeDomain, type TimerStore } from '../timer-store.ts';
import type { Change, Disk } from './disk.ts';
import { KeyFilter } from './key-filter.ts';
import { TimerIndex } from './timer-index.ts';
import { type Budget, Usage } from './usage.ts';

// What `flags` holds for each slot.
const LOADED = 1;
const RECENT = 2;
const ON_DISK = 4;
const INDEXED = 8; // and the next bit for the second domain

/** So many keys leave at once, at most, and never more than a quarter. */
const MOST_VICTIMS = 32_768;
/** Keys start to leave at the budget, and the input pauses at this multiple of it. */
const FULL = 1.1;
/** The key filter's size, as a share of the budget. */
const FILTER_SHARE = 1 / 8;

export interface Level {
  readonly disk: Disk;
  readonly budget: Budget;
  /** Called when a write has ended. */
  wake(): void;
}

export class LevelCache {
  /** Absent until a key leaves. */
  private written: KeyFilter | undefined;
  private flags = new Uint8Array(0);
  /** For each slot and domain, the time under which the key is in the index. */
  private indexedAt = new Float64Array(0);
  private readonly indexes: readonly TimerIndex[];
  private readonly usage: Usage;
  private readonly packer = new Packer();
  private readonly unpacker = new Unpacker(this.packer.shapes);
  private readonly oneKey = new KeyList(1);
  private readonly oneSlot = new Int32Array(1);
  private hand = 0;
  private writing: Promise<void> | undefined;
  private failure: unknown;

  constructor(
    private readonly level: Level,
    private readonly table: KeyTable,
    private readonly saved: readonly SavedStore[],
    private readonly timers: TimerStore,
    private readonly saver: KeyedSaver,
  ) {
    this.indexes = DOMAINS.map((domain) => new TimerIndex(domain, level.disk));
    this.usage = new Usage(
      level.budget,
      table,
      saved.map(({ store }) => store),
    );
  }

  /** Whether nothing more should be loaded until a write has ended. */
  get isFull(): boolean {
    return this.usage.isOver(FULL);
  }

  get mostKeys(): number {
    return this.usage.keysAt(FULL);
  }

  get hasEvicted(): boolean {
    return this.written !== undefined;
  }

  holds(slot: number): boolean {
    return this.flags[slot] !== 0;
  }

  grow(capacity: number): void {
    this.flags = grown(this.flags, capacity);
    // Memory that has never been written costs nothing, so it is not copied either.
    this.indexedAt = grown(this.hasEvicted ? this.indexedAt : new Float64Array(0), DOMAINS.length * capacity);
    this.usage.grow(capacity);
  }

  /** Loads those of the slots that are not in memory. */
  admit(slots: Int32Array, count: number): void {
    for (let index = 0; index < count; index++) {
      const slot = slots[index]!;
      if (this.flags[slot] === 0) this.load(slot);
      this.flags[slot]! |= RECENT;
    }
    this.usage.earn(count);
  }

  nextTimer(domain: TimeDomain): number {
    return this.indexes[DOMAINS.indexOf(domain)]!.firstTime();
  }

  /** Loads the key on disk whose timer is due before any in memory, and says whether there was one. */
  loadDue(domain: TimeDomain, limit: number): boolean {
    const which = DOMAINS.indexOf(domain);
    const time = this.indexes[which]!.firstTime();
    if (time > limit || time >= this.timers.of(domain).nextTime(limit)) return false;
    this.oneKey.clear();
    this.indexes[which]!.takeFirst(this.oneKey);
    const slot = this.findOne();
    if (this.flags[slot] === 0) this.load(slot);
    if (this.indexedAt[2 * slot + which] !== time) return true;
    this.flags[slot]! &= ~(INDEXED << which);
    this.timers.marks.flags[slot]! |= UNWRITTEN;
    return true;
  }

  /** Visits the keys that are not in memory. Those that the visit changes stay, until the next evictions. */
  forEachOnDisk(visit: (slot: number) => void): void {
    for (const each of this.hasEvicted ? this.saved : []) {
      for (const excerpt of each.ledger.excerpts()) {
        const { words, bounds } = this.saver.keysOf(excerpt);
        excerpt.rows.forEach((row, index) => {
          this.oneKey.clear();
          this.oneKey.append(words, bounds[index]!, bounds[index + 1]! - bounds[index]!);
          this.oneKey.seal();
          const slot = this.findOne();
          if (this.flags[slot] !== 0) return;
          this.load(slot);
          // A key may have many rows, in several states. It is visited at the first.
          const first = this.saved.find((other) => other.hasRows(slot));
          if (first === each && each.beginsAt(slot, excerpt.number, row)) visit(slot);
          if (!this.hasChanged(slot)) this.unload(slot);
        });
      }
    }
  }

  /** Starts to evict keys if the cache is over its budget. No batch of records may be under way. */
  relieve(): void {
    if (this.failure) throw this.failure;
    this.usage.reweigh();
    if (this.writing || !this.usage.isOver(1)) return;
    this.written ??= new KeyFilter((FILTER_SHARE * this.level.budget.limit) / this.level.budget.caches);
    const victims = this.chooseVictims();
    this.saver.save(victims);
    const pages: Change[] = [];
    const registers = DOMAINS.map((_, which) =>
      this.indexes[which]!.addRun(this.unindexed(victims, which), this.table, pages),
    );
    const spans = this.packAll(victims);
    // Work goes on meanwhile. A victim that is used stays in memory.
    const isNeeded = pages.length + spans.length > 0;
    const written = isNeeded ? this.level.disk.write(changesOf(pages, spans, this.packer.bytes)) : Promise.resolve();
    this.writing = written
      .then(() => {
        for (const register of registers) register();
        for (const slot of victims) if ((this.flags[slot]! & RECENT) === 0 && !this.hasChanged(slot)) this.unload(slot);
        this.writing = undefined;
      })
      .catch((error) => void (this.failure = error))
      .finally(this.level.wake);
  }

  /** Resolves once the write that is under way, if any, has ended. */
  async settled(): Promise<void> {
    await this.writing;
  }

  async close(): Promise<void> {
    await this.writing;
    await this.level.disk.close();
  }

  private findOne(): number {
    this.table.find(this.oneKey, this.oneSlot);
    return this.oneSlot[0]!;
  }

  private keyOf(slot: number): Uint8Array {
    const { arena, starts } = this.table;
    return arena.bytes.subarray(4 * starts[slot]!, 4 * (starts[slot]! + this.table.wordCount(slot)));
  }

  private hasChanged(slot: number): boolean {
    return this.saved.some(({ store }) => store.marks.flags[slot] !== 0);
  }

  /** Goes round the slots, and takes those that have not been used since it last came by. */
  private chooseVictims(): Int32Array {
    const { flags } = this;
    const { slotCount } = this.table;
    const victims = new Int32Array(Math.min(MOST_VICTIMS, Math.ceil(this.usage.keys / 4)));
    let count = 0;
    while (count < victims.length) {
      const slot = (this.hand = (this.hand + 1) % slotCount);
      if (slot === victims[0] && count > 0) break;
      if (flags[slot] !== 0 && (flags[slot]! & RECENT) === 0) victims[count++] = slot;
      flags[slot]! &= ~RECENT;
    }
    return victims.subarray(0, count);
  }

  /** Those victims whose first timer is earlier than the index knows. They count as indexed from now on. */
  private unindexed(victims: Int32Array, which: number): [number, number][] {
    const timers = this.timers.of(DOMAINS[which]!);
    const entries: [number, number][] = [];
    for (const slot of victims) {
      if (timers.count(slot) === 0) continue;
      const time = timers.timeAt(slot, 0);
      if ((this.flags[slot]! & (INDEXED << which)) !== 0 && this.indexedAt[2 * slot + which]! <= time) continue;
      entries.push([time, slot]);
      this.flags[slot]! |= INDEXED << which;
      this.indexedAt[2 * slot + which] = time;
      this.timers.marks.flags[slot]! |= UNWRITTEN;
    }
    return entries;
  }

  /** Gives, for each that must be written, where its key starts, where its value does, and where that ends. */
  private packAll(victims: Int32Array): number[] {
    const { packer, flags } = this;
    const spans: number[] = [];
    packer.end = 0;
    for (const slot of victims) {
      if (!this.hasChanged(slot)) continue;
      const isEmpty = !this.saved.some((each) => each.hasRows(slot));
      if (!isEmpty || (flags[slot]! & ON_DISK) !== 0) {
        const key = packer.end;
        this.table.copyKey(slot, packer);
        const value = packer.end;
        if (!isEmpty) this.pack(slot);
        spans.push(key, value, packer.end);
      }
      flags[slot] = isEmpty ? LOADED : flags[slot]! | ON_DISK;
      for (const { store } of this.saved) store.marks.flags[slot] = 0;
    }
    return spans;
  }

  private pack(slot: number): void {
    const { packer } = this;
    this.written!.add(this.table.hashOf(slot));
    for (let which = 0; which < DOMAINS.length; which++) {
      packer.pack((this.flags[slot]! & (INDEXED << which)) === 0 ? undefined : this.indexedAt[2 * slot + which]);
    }
    for (const each of this.saved) {
      packer.push(each.hasRows(slot) ? 1 : 0);
      if (!each.hasRows(slot)) continue;
      packer.append(each.places, PLACE * slot, PLACE);
      each.store.pack(slot, packer);
    }
  }

  private load(slot: number): void {
    const bytes = this.written?.mayHave(this.table.hashOf(slot)) ? this.level.disk.get(this.keyOf(slot)) : undefined;
    this.flags[slot] = bytes ? LOADED | ON_DISK : LOADED;
    this.usage.add(slot);
    if (!bytes) return;
    const { unpacker } = this;
    unpacker.beginCopy(bytes);
    for (let which = 0; which < DOMAINS.length; which++) {
      const time = unpacker.unpack() as number | undefined;
      if (time === undefined) continue;
      this.flags[slot]! |= INDEXED << which;
      this.indexedAt[2 * slot + which] = time;
    }
    for (const { store, places } of this.saved) {
      if (unpacker.next() === 0) continue;
      for (let word = 0; word < PLACE; word++) places[PLACE * slot + word] = unpacker.next();
      store.unpack(slot, unpacker);
      store.marks.flags[slot] = 0;
    }
  }

  private unload(slot: number): void {
    if (this.flags[slot] === 0) return;
    for (const { store, places } of this.saved) {
      store.forget(slot);
      store.marks.flags[slot] = 0;
      for (let word = 0; word < PLACE; word++) places[PLACE * slot + word] = 0;
    }
    this.flags[slot] = 0;
    this.usage.remove(slot);
  }
}

/** One at a time, so that they die young. */
function* changesOf(pages: readonly Change[], spans: readonly number[], { buffer }: Uint8Array): Generator<Change> {
  const cut = (at: number) => new Uint8Array(buffer, 4 * spans[at]!, 4 * (spans[at + 1]! - spans[at]!));
  yield* pages;
  for (let at = 0; at < spans.length; at += 3)
    yield [cut(at), spans[at + 2]! > spans[at + 1]! ? cut(at + 1) : undefined];
}
