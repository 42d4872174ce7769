// When each key on disk has its first timer. LevelDB cannot be iterated synchronously, so each eviction writes a sorted
// run of pages, and the runs are merged as their times come. A page is, for each key:  time | word count | the key.
import { bytesOf } from '../../../core/columns/column.ts';
import type { KeyTable } from '../../../core/keys/key-table.ts';
import type { KeyList } from '../../../core/keys/words.ts';
import { Packer } from '../../../core/packing/packer.ts';
import { Unpacker } from '../../../core/packing/unpacker.ts';
import { TimerQueue } from '../timer-queue.ts';
import type { Change, Disk } from './disk.ts';

const PAGE_ENTRIES = 256;

interface Run {
  nextPage: number;
  readonly endPage: number;
  /** Positioned just after the time of the run's next entry. */
  page?: Unpacker;
}

export class TimerIndex {
  private readonly queue = new TimerQueue();
  private readonly runs = new Map<number, Run>();
  private runCount = 0;
  private pageCount = 0;
  /** Pages that have been read, to be deleted with the next write. */
  private spent: Change[] = [];

  /** `name` keeps its pages apart from another index's. */
  constructor(
    private readonly name: string,
    private readonly disk: Disk,
  ) {}

  /** Infinity if it is empty. */
  firstTime(): number {
    return this.queue.firstTime();
  }

  /** Removes the first entry, and appends its key to `out`. */
  takeFirst(out: KeyList): void {
    const id = this.queue.firstSlot();
    const run = this.runs.get(id)!;
    this.queue.removeFirst();
    if (!run.page) this.turnPage(run);
    const page = run.page!;
    const length = page.next();
    out.append(page.words, page.at, length);
    out.seal();
    page.at += length;
    if (page.at < page.end) this.queue.push(page.unpack() as number, id);
    else if (run.nextPage < run.endPage) this.queue.push(this.turnPage(run), id);
    else this.runs.delete(id);
  }

  /** Adds a run's pages to `changes`. Call the result once they have been written. */
  addRun(entries: [time: number, slot: number][], table: KeyTable, changes: Change[]): () => void {
    for (const change of this.spent.splice(0)) changes.push(change);
    if (entries.length === 0) return () => {};
    entries.sort((a, b) => a[0] - b[0]);
    const nextPage = this.pageCount;
    for (let first = 0; first < entries.length; first += PAGE_ENTRIES) {
      const page = new Packer();
      for (const [time, slot] of entries.slice(first, first + PAGE_ENTRIES)) {
        page.packNumber(time);
        page.push(table.wordCount(slot));
        table.copyKey(slot, page);
      }
      changes.push([this.keyOf(this.pageCount++), bytesOf(page.words.subarray(0, page.end))]);
    }
    const run = { nextPage, endPage: this.pageCount };
    return () => {
      this.runs.set(this.runCount, run);
      this.queue.push(entries[0]![0], this.runCount++);
    };
  }

  /** Gives the first time on the new page. */
  private turnPage(run: Run): number {
    const key = this.keyOf(run.nextPage++);
    this.spent.push([key, undefined]);
    run.page ??= new Unpacker();
    run.page.beginCopy(this.disk.get(key)!);
    return run.page.unpack() as number;
  }

  /** Its length is odd, and that of a key of the state never is. */
  private keyOf(page: number): Uint8Array {
    return Buffer.from(this.name[0] + page.toString(16).padStart(12, '0'));
  }
}
