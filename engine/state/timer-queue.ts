import { grown } from './marks.ts';

const NONE = -1;
const RECENT_MASK = 8191;

/**
 * Slots in order of time, in typed arrays. Slots with the same time share a bucket, so that the heap is paid for once
 * for each millisecond rather than once for each timer. A small cache finds the bucket; on a miss there is a second
 * bucket for that time, which does no harm.
 */
export class TimerQueue {
  size = 0;
  // A node is a slot and the next node. A bucket is a node that holds its last node in place of a slot.
  private nodes = new Int32Array(0);
  private usedNodes = 0;
  private freeNode = NONE;
  private heapTimes = new Float64Array(0);
  private heapBuckets = new Int32Array(0);
  private bucketCount = 0;
  private readonly recentTimes = new Float64Array(RECENT_MASK + 1).fill(Number.NaN);
  private readonly recentBuckets = new Int32Array(RECENT_MASK + 1);

  /** Infinity if the queue is empty. */
  firstTime(): number {
    return this.bucketCount === 0 ? Infinity : this.heapTimes[0]!;
  }

  firstSlot(): number {
    return this.nodes[this.nodes[this.heapBuckets[0]! + 1]!]!;
  }

  /** Fills `slots` from the first bucket, and says with how many. */
  peek(slots: Int32Array): number {
    const { nodes } = this;
    let count = 0;
    let node = this.bucketCount === 0 ? NONE : nodes[this.heapBuckets[0]! + 1]!;
    for (; node !== NONE && count < slots.length; node = nodes[node + 1]!) slots[count++] = nodes[node]!;
    return count;
  }

  push(time: number, slot: number): void {
    const recent = recentIndex(time);
    if (this.recentTimes[recent] !== time) {
      const bucket = this.newNode(NONE);
      this.nodes[bucket] = bucket;
      this.recentTimes[recent] = time;
      this.recentBuckets[recent] = bucket;
      this.addBucket(time, bucket);
    }
    const bucket = this.recentBuckets[recent]!;
    const node = this.newNode(slot);
    this.nodes[this.nodes[bucket]! + 1] = node;
    this.nodes[bucket] = node;
    this.size++;
  }

  removeFirst(): void {
    const { nodes } = this;
    const bucket = this.heapBuckets[0]!;
    const node = nodes[bucket + 1]!;
    nodes[bucket + 1] = nodes[node + 1]!;
    this.releaseNode(node);
    this.size--;
    if (nodes[bucket + 1] !== NONE) return;
    const recent = recentIndex(this.heapTimes[0]!);
    if (this.recentBuckets[recent] === bucket) this.recentTimes[recent] = Number.NaN;
    this.releaseNode(bucket);
    this.removeFirstBucket();
  }

  private newNode(slot: number): number {
    let node = this.freeNode;
    if (node === NONE) {
      if (this.usedNodes === this.nodes.length) this.nodes = enlarged(this.nodes);
      node = this.usedNodes;
      this.usedNodes += 2;
    } else {
      this.freeNode = this.nodes[node + 1]!;
    }
    this.nodes[node] = slot;
    this.nodes[node + 1] = NONE;
    return node;
  }

  private releaseNode(node: number): void {
    this.nodes[node + 1] = this.freeNode;
    this.freeNode = node;
  }

  private addBucket(time: number, bucket: number): void {
    if (this.bucketCount === this.heapTimes.length) {
      this.heapTimes = enlarged(this.heapTimes);
      this.heapBuckets = enlarged(this.heapBuckets);
    }
    let at = this.bucketCount++;
    for (let parent: number; at > 0 && this.heapTimes[(parent = (at - 1) >> 2)]! > time; at = parent) {
      this.place(at, this.heapTimes[parent]!, this.heapBuckets[parent]!);
    }
    this.place(at, time, bucket);
  }

  private removeFirstBucket(): void {
    const { heapTimes: times, heapBuckets: buckets } = this;
    const last = --this.bucketCount;
    let at = 0;
    for (let child: number; (child = 4 * at + 1) < last; at = child) {
      for (let other = child + 1, end = Math.min(child + 4, last); other < end; other++)
        if (times[other]! < times[child]!) child = other;
      if (times[child]! >= times[last]!) break;
      this.place(at, times[child]!, buckets[child]!);
    }
    this.place(at, times[last]!, buckets[last]!);
  }

  private place(at: number, time: number, bucket: number): void {
    this.heapTimes[at] = time;
    this.heapBuckets[at] = bucket;
  }
}

/** Folds in higher bits, so that whole seconds and minutes do not share a few places. */
function recentIndex(time: number): number {
  return (time ^ (time >>> 13)) & RECENT_MASK;
}

function enlarged<Numbers extends Int32Array | Float64Array>(array: Numbers): Numbers {
  return grown(array, Math.max(64, 2 * array.length));
}
