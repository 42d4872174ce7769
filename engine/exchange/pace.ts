const FIRST_LIMIT = 16;
const QUICK_MS = 100;
const AIM_MS = 200;
const SLOW_MS = 400;

/**
 * How many records may be under way at once. A checkpoint waits for them all, so the number follows what the job has
 * lately been able to handle in a fraction of a second.
 */
export class Pace {
  limit = FIRST_LIMIT;

  constructor(private readonly most: number) {}

  /** So many records were under way, and took so long. */
  note(count: number, millis: number): void {
    if (millis < QUICK_MS) this.limit = Math.min(this.most, Math.max(this.limit, 2 * count));
    if (millis > SLOW_MS) this.limit = Math.max(1, Math.min(this.limit, Math.floor((count * AIM_MS) / millis)));
  }
}
