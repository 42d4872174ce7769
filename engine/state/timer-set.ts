import type { Marks } from './marks.ts';
import { RefColumn } from './ref-column.ts';
import { NO_SLOT } from './scope.ts';
import { TimerQueue } from './timer-queue.ts';

// What `cells` holds for each slot: its earliest timer, and the time under which it is queued. Infinity is none.
const EARLIEST = 0;
const QUEUED = 1;

/**
 * The timers of one time domain. A slot is queued once, no later than its earliest timer. Deleting a timer or setting
 * a later one, which jobs do on every record, leaves the queue alone: the entry is corrected when its time comes.
 */
export class TimerSet {
  size = 0;
  /** The time of the timer that `takeDue` last gave. */
  dueTime = 0.5;
  private cells = new Float64Array(0);
  private slotCapacity = 0;
  private recentAdds = 0;
  private readonly later = new RefColumn<SortedTimes>();
  private queue = new TimerQueue();

  constructor(private readonly marks: Marks) {}

  /** Memory is taken only once a timer is set. */
  grow(slotCapacity: number): void {
    this.slotCapacity = slotCapacity;
    if (this.cells.length > 0) this.allocate();
  }

  add(slot: number, time: number): void {
    if (this.cells.length === 0) this.allocate();
    this.recentAdds++;
    const earliest = this.cells[2 * slot + EARLIEST]!;
    if (time === earliest) return;
    if (earliest !== Infinity) {
      let later = this.later.get(slot);
      if (later === undefined) this.later.set(slot, (later = new SortedTimes()));
      if (!later.add(Math.max(time, earliest))) return;
    }
    this.size++;
    this.marks.set(slot);
    if (time > earliest) return;
    this.cells[2 * slot + EARLIEST] = time;
    if (time < this.cells[2 * slot + QUEUED]!) this.enqueue(slot, time);
  }

  delete(slot: number, time: number): void {
    if (this.size === 0) return;
    const later = this.later.get(slot);
    if (time === this.cells[2 * slot + EARLIEST])
      this.cells[2 * slot + EARLIEST] = later === undefined ? Infinity : later.shift();
    else if (!later?.delete(time)) return;
    this.size--;
    this.marks.set(slot);
    if (later?.length === 0) this.later.set(slot, undefined);
  }

  clear(slot: number): void {
    while (this.count(slot) > 0) this.delete(slot, this.timeAt(slot, 0));
  }

  count(slot: number): number {
    return this.size === 0 || this.cells[2 * slot + EARLIEST] === Infinity
      ? 0
      : 1 + (this.later.get(slot)?.length ?? 0);
  }

  timeAt(slot: number, position: number): number {
    return position === 0 ? this.cells[2 * slot + EARLIEST]! : this.later.get(slot)!.at(position - 1);
  }

  latest(): number {
    let latest = -Infinity;
    for (let slot = 0; slot < this.slotCapacity && this.size > 0; slot++) {
      const count = this.count(slot);
      if (count > 0) latest = Math.max(latest, this.timeAt(slot, count - 1));
    }
    return latest;
  }

  /** The time of the next timer if that is at most `limit`, and otherwise some time between the two. */
  nextTime(limit: number): number {
    for (let time: number; (time = this.queue.firstTime()) <= limit && time !== Infinity; ) {
      const slot = this.queue.firstSlot();
      const isCurrent = this.cells[2 * slot + QUEUED] === time;
      const earliest = this.cells[2 * slot + EARLIEST]!;
      if (isCurrent && earliest === time) return time;
      this.queue.removeFirst();
      if (isCurrent) this.enqueue(slot, earliest);
    }
    return this.queue.firstTime();
  }

  /** Removes the next timer at or before `limit`, and gives its slot. */
  takeDue(limit: number): number {
    const time = this.nextTime(limit);
    if (time > limit || time === Infinity) return NO_SLOT;
    const slot = this.queue.firstSlot();
    this.queue.removeFirst();
    this.delete(slot, time);
    this.enqueue(slot, this.cells[2 * slot + EARLIEST]!);
    this.dueTime = time;
    return slot;
  }

  /** Fills `slots` with some whose timers are next, and says how many. */
  peek(slots: Int32Array): number {
    const count = this.queue.peek(slots);
    this.recentAdds += count;
    return count;
  }

  /** It is not worth it while few records set a timer. */
  prefetch(slots: Int32Array, length: number): number {
    const { cells } = this;
    let sum = 0;
    if (4 * this.recentAdds > length) for (let index = 0; index < length; index++) sum += cells[2 * slots[index]!]!;
    this.recentAdds = 0;
    return sum;
  }

  private enqueue(slot: number, time: number): void {
    this.cells[2 * slot + QUEUED] = time;
    if (time === Infinity) return;
    this.queue.push(time, slot);
    if (this.queue.size > 2 * this.slotCapacity) this.requeueAll();
  }

  /** Moving a timer earlier leaves a stale entry behind. This keeps them from piling up. */
  private requeueAll(): void {
    this.queue = new TimerQueue();
    for (let slot = 0; slot < this.slotCapacity; slot++) this.enqueue(slot, this.cells[2 * slot + EARLIEST]!);
  }

  private allocate(): void {
    const cells = new Float64Array(2 * this.slotCapacity).fill(Infinity);
    cells.set(this.cells);
    this.cells = cells;
  }
}

/** Distinct times in order. Taking the first and adding a last, the usual moves, take constant time. */
class SortedTimes {
  private times: number[] = [];
  private start = 0;

  get length(): number {
    return this.times.length - this.start;
  }

  at(position: number): number {
    return this.times[this.start + position]!;
  }

  add(time: number): boolean {
    const index = this.indexFor(time);
    if (index === this.times.length) this.times.push(time);
    else if (this.times[index] === time) return false;
    else if (index === this.start && index > 0) this.times[--this.start] = time;
    else this.times.splice(index, 0, time);
    return true;
  }

  delete(time: number): boolean {
    const index = this.indexFor(time);
    return this.times[index] === time && this.times.splice(index, 1).length > 0;
  }

  shift(): number {
    const first = this.times[this.start++]!;
    if (this.start > 16 && this.start > this.length) {
      this.times = this.times.slice(this.start);
      this.start = 0;
    }
    return first;
  }

  private indexFor(time: number): number {
    let low = this.start;
    for (let high = this.times.length; low < high; ) {
      const middle = (low + high) >>> 1;
      if (this.times[middle]! < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
