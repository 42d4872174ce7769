import type { Batch, Column } from '../../core/columns/column.ts';
import { columnToNumbers, numbersToColumn } from '../../core/columns/numbers.ts';
import { columnToTexts, textsToColumn } from '../../core/columns/text.ts';
import type { Packer } from '../../core/packing/packer.ts';
import type { Unpacker } from '../../core/packing/unpacker.ts';
import { TIMERS } from '../../core/savepoint/model.ts';
import { Marks } from './marks.ts';
import type { KeyedStore } from './store.ts';
import { TimerSet } from './timer-set.ts';

export const DOMAINS = ['event', 'processing'] as const;
export type TimeDomain = (typeof DOMAINS)[number];

/** An operator's timers, as one more keyed state. A slot's entries are its event timers, then its processing ones. */
export class TimerStore implements KeyedStore {
  readonly info = TIMERS;
  readonly marks = new Marks();
  readonly event = new TimerSet(this.marks);
  readonly processing = new TimerSet(this.marks);

  of(domain: TimeDomain): TimerSet {
    return domain === 'event' ? this.event : this.processing;
  }

  grow(slotCapacity: number): void {
    this.event.grow(slotCapacity);
    this.processing.grow(slotCapacity);
  }

  count(slot: number): number {
    return this.event.count(slot) + this.processing.count(slot);
  }

  prefetch(slots: Int32Array, length: number): number {
    return this.event.prefetch(slots, length) + this.processing.prefetch(slots, length);
  }

  expire(): void {}

  weigh(): number {
    return 16;
  }

  columns(slots: Int32Array, positions: Int32Array): Record<string, Column> {
    const domains = new Array<TimeDomain>(slots.length);
    const times = new Float64Array(slots.length);
    for (let index = 0; index < slots.length; index++) {
      const slot = slots[index]!;
      const pastEvents = positions[index]! - this.event.count(slot);
      domains[index] = pastEvents < 0 ? 'event' : 'processing';
      times[index] =
        pastEvents < 0 ? this.event.timeAt(slot, positions[index]!) : this.processing.timeAt(slot, pastEvents);
    }
    return { domain: textsToColumn(domains), timestamp: numbersToColumn('date', times) };
  }

  load(slots: Int32Array, { columns }: Batch): void {
    const domains = columnToTexts(columns.domain!);
    const times = columnToNumbers('date', columns.timestamp!);
    slots.forEach((slot, index) => {
      this.of(domains[index] as TimeDomain).add(slot, times[index]!);
    });
  }

  pack(slot: number, out: Packer): void {
    for (const timers of [this.event, this.processing]) {
      out.push(timers.count(slot));
      for (let position = 0; position < timers.count(slot); position++) out.packNumber(timers.timeAt(slot, position));
    }
  }

  unpack(slot: number, from: Unpacker): void {
    for (const timers of [this.event, this.processing]) {
      for (let left = from.next(); left > 0; left--) timers.add(slot, from.unpack() as number);
    }
  }

  forget(slot: number): void {
    this.event.clear(slot);
    this.processing.clear(slot);
  }
}
