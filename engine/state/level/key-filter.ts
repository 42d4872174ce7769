import { murmurFinish } from '../../../core/keys/key-groups.ts';

/**
 * A Bloom filter of the keys that have been written to disk. LevelDB has its own, but a look-up there costs as much as
 * a few dozen records, and sets off compactions. Past a key for each byte, it lets more and more absent keys through.
 */
export class KeyFilter {
  private readonly words: Int32Array;

  constructor(bytes: number) {
    this.words = new Int32Array(Math.ceil(bytes / 4));
  }

  add(hash: number): void {
    this.words[this.placeOf(hash)]! |= bitsOf(hash);
  }

  mayHave(hash: number): boolean {
    return (~this.words[this.placeOf(hash)]! & bitsOf(hash)) === 0;
  }

  private placeOf(hash: number): number {
    return (hash >>> 0) % this.words.length;
  }
}

function bitsOf(hash: number): number {
  const mixed = murmurFinish(hash);
  return (1 << mixed) | (1 << (mixed >> 5)) | (1 << (mixed >> 10)) | (1 << (mixed >> 15));
}
