const PAGE_BITS = 12;
const PAGE_MASK = (1 << PAGE_BITS) - 1;

/** JavaScript values by index. Pages keep it sparse, and clear of V8's limit on the length of an array. */
export class RefColumn<T = unknown> {
  private readonly pages: ((T | undefined)[] | undefined)[] = [];

  get(index: number): T | undefined {
    const page = index >>> PAGE_BITS;
    return page < this.pages.length ? this.pages[page]?.[index & PAGE_MASK] : undefined;
  }

  set(index: number, value: T | undefined): void {
    const page = index >>> PAGE_BITS;
    while (this.pages.length <= page) this.pages.push(undefined);
    (this.pages[page] ??= new Array(PAGE_MASK + 1).fill(undefined))[index & PAGE_MASK] = value;
  }
}
