/** A slot's entries differ from those in its state's ledger. */
export const UNSAVED = 1;
/** They differ from those that the level backend has on disk. */
export const UNWRITTEN = 2;

/** Which slots of one state have changed. */
export class Marks {
  flags = new Uint8Array(0);

  /** A plain store, which the processor need not wait for. */
  set(slot: number): void {
    this.flags[slot] = UNSAVED | UNWRITTEN;
  }

  grow(capacity: number): void {
    this.flags = grown(this.flags, capacity);
  }
}

export function grown<Numbers extends Uint8Array | Int32Array | Float64Array>(array: Numbers, length: number): Numbers {
  const larger = new (array.constructor as new (length: number) => Numbers)(length);
  larger.set(array);
  return larger;
}
