import type { Binding } from './screen.ts';

/** A place in a list, and the part of the list that is seen. */
export class Cursor {
  at = 0;
  top = 0;
  private height = 1;

  /** `count` is Infinity while the end is not known. */
  constructor(private readonly count: () => number) {}

  moveTo(index: number): void {
    this.at = Math.max(0, Math.min(index, this.count() - 1));
  }

  /** Scrolls until the place is seen, and gives the indexes that are. */
  visible(height: number): number[] {
    this.height = Math.max(1, height);
    this.moveTo(this.at);
    this.top = Math.max(0, this.at - this.height + 1, Math.min(this.top, this.at, this.count() - this.height));
    return Array.from({ length: Math.min(this.height, this.count() - this.top) }, (_, offset) => this.top + offset);
  }

  bindings(toEnd = () => this.moveTo(Infinity)): Binding[] {
    const by = (step: () => number) => () => this.moveTo(this.at + step());
    return [
      { keys: ['down', 'j'], does: 'move down', run: by(() => 1) },
      { keys: ['up', 'k'], does: 'move up', run: by(() => -1) },
      { keys: ['pagedown', 'ctrl+f', 'ctrl+d'], does: 'a page down', run: by(() => this.height) },
      { keys: ['pageup', 'ctrl+b', 'ctrl+u'], does: 'a page up', run: by(() => -this.height) },
      { keys: ['g', 'home'], does: 'to the start', run: () => this.moveTo(0) },
      { keys: ['G', 'end'], does: 'to the end', run: toEnd },
    ];
  }
}
