// Decides which of a job's sources may read: not one that is backed up, waits for a broadcast, or is too far ahead.
import { formatTime } from '../../core/time.ts';
import { type Graph, invalidJob, isMain, type Node, upstream } from './graph.ts';
import type { Operator } from './operator.ts';

/** The head of a stage that reads a source. */
export interface SourceOperator extends Operator {
  readonly recordsRead: number;
  /** Whether it keeps within a distance of the others that do. */
  readonly isAligned: boolean;
  /** Emits some records, if it has any. `floor` is the least watermark among the aligned sources. */
  poll(floor: number): boolean;
  nextPollAt(floor: number): number;
  /** Whether it has emitted all that it held at the start. */
  isCaughtUp(): boolean;
  /** The split with the least watermark among those that hold time back. */
  laggard(): { readonly name: string; readonly watermark: number } | undefined;
  hasEnded(): boolean;
  /** Reads no more. */
  end(): void;
}

export interface SourceStatus {
  readonly uid: string;
  /** `waiting` is for a broadcast input, and `backedUp` for a sink or `mapAsync`. */
  readonly state: 'reading' | 'waiting' | 'backedUp' | 'idle' | 'ended';
  /** The sources that it waits for. */
  readonly waitsFor: readonly string[];
  /** The split that holds its watermark back, and where. There is none without watermarks. */
  readonly heldBy?: { readonly split: string; readonly watermark: number };
}

/** The sources of a main input, and all that lies before the broadcast input that they wait for. */
interface Wait {
  readonly waiting: readonly Node[];
  readonly awaited: readonly Node[];
}

const isSource = (node: Node) => node.inputs.length === 0;

/** Refuses a job in which a source would wait for itself. */
export function broadcastWaits(graph: Graph): Wait[] {
  const waits: Wait[] = [];
  for (const { inputs, label } of graph.nodes) {
    const edges = inputs.filter(({ route }) => route.kind === 'broadcast' && route.waits);
    if (edges.length === 0) continue;
    const wait = { waiting: [...upstream(inputs.filter(isMain))].filter(isSource), awaited: [...upstream(edges)] };
    const needed = new Set(wait.awaited);
    for (const node of needed) {
      for (const other of waits) if (other.waiting.includes(node)) for (const each of other.awaited) needed.add(each);
    }
    const both = wait.waiting.find((source) => needed.has(source));
    if (both) {
      throw invalidJob(
        `In ${label}, ${both.label} feeds the main input and is needed for the broadcast one, so it would wait for itself.`,
        'Write broadcast({ wait: false }).',
      );
    }
    waits.push(wait);
  }
  return waits;
}

export class Sources {
  private readonly nodes: readonly Node[];
  private readonly downstream: ReadonlyMap<Node, readonly Operator[]>;
  private waits: readonly Wait[];
  /** The awaited sources that have caught up. They pause, so that what they have emitted can be applied. */
  private readonly resting = new Set<Node>();

  constructor(
    graph: Graph,
    private readonly operators: ReadonlyMap<Node, Operator>,
  ) {
    this.nodes = graph.nodes.filter(isSource);
    this.waits = broadcastWaits(graph);
    this.downstream = new Map(
      this.nodes.map((node) => [
        node,
        Array.from(graph.downstream(node), (each) => operators.get(each)!).filter(({ isFull }) => isFull),
      ]),
    );
  }

  get recordsRead(): number {
    return this.nodes.reduce((sum, node) => sum + this.readerOf(node).recordsRead, 0);
  }

  /** No record may be between two stages when this is called. Says whether there was any work. */
  poll(): boolean {
    let worked = this.endWaits();
    const floor = this.floor();
    for (const node of this.nodes) if (this.mayRead(node) && this.readerOf(node).poll(floor)) worked = true;
    return worked;
  }

  nextPollAt(): number {
    if (this.waits.some((wait) => this.isOver(wait))) return 0;
    const floor = this.floor();
    return Math.min(
      ...this.nodes.map((node) => (this.mayRead(node) ? this.readerOf(node).nextPollAt(floor) : Infinity)),
    );
  }

  end(): void {
    for (const node of this.nodes) this.readerOf(node).end();
  }

  status(): SourceStatus[] {
    return this.nodes.map((node) => {
      const reader = this.readerOf(node);
      const laggard = reader.laggard();
      const awaited = this.waits.filter(({ waiting }) => waiting.includes(node)).flatMap((wait) => wait.awaited);
      const states = {
        ended: reader.hasEnded(),
        waiting: awaited.length > 0,
        backedUp: this.isBackedUp(node),
        idle: !laggard,
        reading: true,
      };
      return {
        uid: node.uid!,
        state: (Object.keys(states) as (keyof typeof states)[]).find((state) => states[state])!,
        waitsFor: awaited.filter(isSource).map(({ uid }) => uid!),
        heldBy: laggard && node.hasEventTime ? { split: laggard.name, watermark: laggard.watermark } : undefined,
      };
    });
  }

  private readerOf(node: Node): SourceOperator {
    return this.operators.get(node) as SourceOperator;
  }

  private mayRead(node: Node): boolean {
    return !this.isWaiting(node) && !this.resting.has(node) && !this.isBackedUp(node);
  }

  private isWaiting(node: Node): boolean {
    return this.waits.some(({ waiting }) => waiting.includes(node));
  }

  private isBackedUp(node: Node): boolean {
    return this.downstream.get(node)!.some((operator) => operator.isFull!());
  }

  private isOver({ awaited }: Wait): boolean {
    return awaited.every((node) =>
      isSource(node) ? this.readerOf(node).isCaughtUp() : !this.operators.get(node)!.isBusy?.(),
    );
  }

  private endWaits(): boolean {
    const before = this.waits.length;
    if (before === 0) return false;
    this.waits = this.waits.filter((wait) => !this.isOver(wait));
    this.resting.clear();
    for (const node of this.waits.flatMap(({ awaited }) => awaited)) {
      if (isSource(node) && this.readerOf(node).isCaughtUp()) this.resting.add(node);
    }
    return this.waits.length < before;
  }

  /** A source that is not being read cannot catch up, so the others do not wait for it. */
  private floor(): number {
    let floor = Infinity;
    for (const node of this.nodes) {
      const reader = this.readerOf(node);
      if (!reader.isAligned || this.isWaiting(node) || this.resting.has(node)) continue;
      floor = Math.min(floor, reader.laggard()?.watermark ?? Infinity);
    }
    return floor;
  }
}

/** Says in a sentence what keeps a job's time from advancing. */
export function describeHold(sources: readonly SourceStatus[]): string {
  const waiting = sources.find(({ state }) => state === 'waiting');
  if (waiting)
    return `Source "${waiting.uid}" waits for the broadcast source "${waiting.waitsFor.join('", "')}" to catch up.`;
  const [last] = sources.filter(({ heldBy }) => heldBy).sort((a, b) => a.heldBy!.watermark - b.heldBy!.watermark || 0);
  if (!last) {
    if (sources.every(({ state }) => state === 'ended')) return 'All inputs have ended.';
    return sources.every(({ state }) => state === 'ended' || state === 'idle')
      ? 'All inputs are idle.'
      : 'No input holds event time back.';
  }
  const { split, watermark } = last.heldBy!;
  const holder = `split "${split}" of source "${last.uid}"${last.state === 'backedUp' ? ', whose output is backed up' : ''}`;
  return watermark === -Infinity
    ? `Event time has not begun: there has been no record from ${holder}.`
    : `Event time is held at ${formatTime(watermark)} by ${holder}.`;
}
