import { stripVTControlCharacters } from 'node:util';

const { stdout, stderr } = process;
const FIRST_AFTER_MS = stderr.isTTY ? 500 : 5000;
const INTERVAL_MS = stderr.isTTY ? 200 : 5000;
const ERASE_LINE = '\r\x1b[K';

/** Says how long work is going: rewritten in place on a terminal, and printed now and then elsewhere. */
export class ProgressLine {
  private nextAt = performance.now() + FIRST_AFTER_MS;
  /** Of the lines that are on the screen. */
  private widths: number[] = [];
  /** The streams that reach the screen, from the first update. */
  private watched: NodeJS.WriteStream[] = [];
  /** Someone has printed a part of a line, which must not be written over. */
  private isMidLine = false;

  /** `inFull` gives the lines for a terminal, where there is more to show than one. They must fit. The cursor waits below them. */
  update(describe: () => string, inFull?: (width: number, height: number) => readonly string[]): void {
    const now = performance.now();
    if (stderr.isTTY && this.watched.length === 0) this.watch();
    if (now < this.nextAt) return;
    this.nextAt = now + INTERVAL_MS;
    const [width, height] = [(stderr.columns || 80) - 1, (stderr.rows || 24) - 2];
    if (!stderr.isTTY) stderr.write(`${describe()}\n`);
    else if (!this.isMidLine) this.show(inFull ? [...inFull(width, height), ''] : [describe().slice(0, width)]);
  }

  clear(): void {
    this.unwatch();
    if (this.widths.length > 0) stderr.write(this.eraser());
  }

  private show(lines: readonly string[]): void {
    this.unwatch();
    stderr.write(this.eraser() + lines.join('\n'));
    this.widths = lines.map((line) => stripVTControlCharacters(line).length);
    this.watch();
  }

  /** A line takes more rows than it did if the window has become narrower. */
  private eraser(): string {
    const rows = this.widths
      .splice(0)
      .reduce((sum, width) => sum + Math.max(1, Math.ceil(width / (stderr.columns || 80))), 0);
    return rows > 1 ? `\r\x1b[${rows - 1}A\x1b[J` : ERASE_LINE;
  }

  /** Whatever is printed, by drey or by a job, erases the lines first. */
  private watch(): void {
    this.watched = [stdout, stderr].filter((stream) => stream.isTTY);
    for (const stream of this.watched) {
      stream.write = (data: string | Uint8Array, ...rest: unknown[]) => {
        this.clear();
        if (data.length > 0) this.isMidLine = data.at(-1) !== '\n' && data.at(-1) !== 0x0a;
        const result = Reflect.apply(stream.write, stream, [data, ...rest]);
        this.watch();
        return result;
      };
    }
  }

  private unwatch(): void {
    for (const stream of this.watched.splice(0)) Reflect.deleteProperty(stream, 'write');
  }
}
