// Decides which of a job's sources may read: not one that is backed up, waits for a broadcast, or is too far ahead.
import type { Exchange, News } from '../exchange/exchange.ts';
import { type Edge, type Graph, invalidJob, isMain, type Node, upstream } from './graph.ts';
import type { Operator } from './operator.ts';
import type { SourceStatus } from './source-status.ts';
import type { Stage } from './stage.ts';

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

/** The sources of an operator's main input, and those of the broadcast input that they wait for. */
interface Wait {
  readonly consumer: Node;
  readonly port: number;
  readonly waiting: readonly Node[];
  readonly awaited: readonly Node[];
}

const isSource = (node: Node) => node.inputs.length === 0;

/** Refuses a job in which a source would wait for itself. */
export function broadcastWaits(graph: Graph): Wait[] {
  const waits: Wait[] = [];
  const sourcesOf = (edges: readonly Edge[]) => [...upstream(edges)].filter(isSource);
  for (const consumer of graph.nodes) {
    const { inputs, label } = consumer;
    const edges = inputs.filter(({ route }) => route.kind === 'broadcast' && route.waits);
    if (edges.length === 0) continue;
    const wait = {
      consumer,
      port: edges[0]!.port,
      waiting: sourcesOf(inputs.filter(isMain)),
      awaited: sourcesOf(edges),
    };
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
  /** This worker's. */
  private readonly nodes: readonly Node[];
  private readonly allWaits: readonly Wait[];
  private waits: readonly Wait[];

  constructor(
    graph: Graph,
    private readonly operators: ReadonlyMap<Node, Operator>,
    private readonly stages: ReadonlyMap<Node, Stage>,
    private readonly exchange: Exchange,
  ) {
    this.nodes = graph.nodes.filter((node) => isSource(node) && operators.has(node));
    this.waits = this.allWaits = broadcastWaits(graph);
  }

  get recordsRead(): number {
    return this.nodes.reduce((sum, node) => sum + this.readerOf(node).recordsRead, 0);
  }

  /** Says whether there was any work. */
  poll(): boolean {
    const before = this.waits.length;
    if (before > 0) this.waits = this.waits.filter((wait) => !this.isOver(wait));
    let worked = this.waits.length < before;
    const floor = this.floor();
    for (const node of this.nodes) if (this.mayRead(node) && this.readerOf(node).poll(floor)) worked = true;
    return worked;
  }

  nextPollAt(): number {
    const floor = this.floor();
    return Math.min(
      ...this.nodes.map((node) => (this.mayRead(node) ? this.readerOf(node).nextPollAt(floor) : Infinity)),
    );
  }

  end(): void {
    for (const node of this.nodes) this.readerOf(node).end();
  }

  news(): News {
    return { floor: this.ownFloor(), applied: this.allWaits.map((wait) => this.isApplied(wait)) };
  }

  status(): SourceStatus[] {
    return this.nodes.map((node) => {
      const reader = this.readerOf(node);
      const laggard = reader.laggard();
      const awaited = this.waits.filter(({ waiting }) => waiting.includes(node)).flatMap((wait) => wait.awaited);
      const states = {
        ended: reader.hasEnded(),
        waiting: awaited.length > 0,
        backedUp: this.stages.get(node)!.isBlocked,
        idle: !laggard,
        reading: true,
      };
      return {
        uid: node.uid!,
        state: (Object.keys(states) as (keyof typeof states)[]).find((state) => states[state])!,
        waitsFor: awaited.map(({ uid }) => uid!),
        heldBy: laggard && node.hasEventTime ? { split: laggard.name, watermark: laggard.watermark } : undefined,
      };
    });
  }

  private readerOf(node: Node): SourceOperator {
    return this.operators.get(node) as SourceOperator;
  }

  private mayRead(node: Node): boolean {
    const stage = this.stages.get(node)!;
    return !stage.isHeld && !this.isWaiting(node) && !stage.isBlocked;
  }

  /** An awaited source that has caught up waits too, so that what it has emitted can be applied. */
  private isWaiting(node: Node): boolean {
    return this.waits.some(
      ({ waiting, awaited }) => waiting.includes(node) || (awaited.includes(node) && this.readerOf(node).isCaughtUp()),
    );
  }

  private isApplied({ consumer, port }: Wait): boolean {
    return this.stages.get(consumer)?.gate?.isCaughtUp(port) ?? true;
  }

  /** A record may go to any worker, so all must have applied the broadcast. */
  private isOver(wait: Wait): boolean {
    return this.isApplied(wait) && this.exchange.news.every(({ applied }) => applied[this.allWaits.indexOf(wait)]);
  }

  private floor(): number {
    if (!this.nodes.some((node) => this.readerOf(node).isAligned)) return Infinity;
    return Math.min(this.ownFloor(), ...this.exchange.news.map(({ floor }) => floor));
  }

  /** A source that is not being read cannot catch up, so the others do not wait for it. */
  private ownFloor(): number {
    const aligned = this.nodes.filter((node) => this.readerOf(node).isAligned && !this.isWaiting(node));
    return Math.min(...aligned.map((node) => this.readerOf(node).laggard()?.watermark ?? Infinity));
  }
}
