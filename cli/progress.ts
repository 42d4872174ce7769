const { stdout, stderr } = process;
const FIRST_AFTER_MS = stderr.isTTY ? 500 : 5000;
const INTERVAL_MS = stderr.isTTY ? 200 : 5000;
const ERASE_LINE = '\r\x1b[K';

/** One line that says how long work is going: rewritten in place on a terminal, and printed now and then elsewhere. */
export class ProgressLine {
  private nextAt = performance.now() + FIRST_AFTER_MS;
  /** The streams that reach the screen, while the line is on it. */
  private watched: NodeJS.WriteStream[] = [];

  update(describe: () => string): void {
    const now = performance.now();
    if (now < this.nextAt) return;
    this.nextAt = now + INTERVAL_MS;
    if (stderr.isTTY) this.show(describe().slice(0, (stderr.columns || 80) - 1));
    else stderr.write(`${describe()}\n`);
  }

  clear(): void {
    if (this.unwatch()) stderr.write(ERASE_LINE);
  }

  /** Whatever is printed next, by drey or by a job, erases the line first. */
  private show(text: string): void {
    this.unwatch();
    stderr.write(ERASE_LINE + text);
    this.watched = [stdout, stderr].filter((stream) => stream.isTTY);
    for (const stream of this.watched) {
      stream.write = (...args: unknown[]) => {
        this.clear();
        return Reflect.apply(stream.write, stream, args);
      };
    }
  }

  /** Says whether the line was shown. */
  private unwatch(): boolean {
    const streams = this.watched.splice(0);
    for (const stream of streams) Reflect.deleteProperty(stream, 'write');
    return streams.length > 0;
  }
}
