const { stderr } = process;
const INTERVAL_MS = stderr.isTTY ? 200 : 5000;

/** One line that says how long work is going: rewritten in place on a terminal, and printed now and then elsewhere. */
export class ProgressLine {
  private nextAt = performance.now() + (stderr.isTTY ? 500 : INTERVAL_MS);
  private isShown = false;

  update(describe: () => string): void {
    const now = performance.now();
    if (now < this.nextAt) return;
    this.nextAt = now + INTERVAL_MS;
    this.isShown = stderr.isTTY;
    // The cursor goes back to the start of the line, so that whatever the job prints takes the line's place.
    stderr.write(stderr.isTTY ? `\x1b[K${describe().slice(0, stderr.columns - 1)}\r` : `${describe()}\n`);
  }

  clear(): void {
    if (this.isShown) stderr.write('\x1b[K');
    this.isShown = false;
  }
}
