import { show } from '../../core/errors.ts';
import { DEFAULT_MAX_PARALLELISM, MAX_PARALLELISM_LIMIT } from '../../core/keys/key-groups.ts';
import type { DeclaredOperator } from '../../core/savepoint/restore-plan.ts';
import { type Edge, type Graph, invalidJob, isMain, type Node, type Route } from './graph.ts';

/** Each index is a thread. */
export const MOST_THREADS = 256;

const LIMITS = { parallelism: MOST_THREADS, maxParallelism: MAX_PARALLELISM_LIMIT };

export interface Placement {
  parallelism?: number;
  maxParallelism?: number;
  startsChain?: boolean;
}

export function checkPlacement(subject: string, placement: Placement): Placement {
  for (const [name, most] of Object.entries(LIMITS) as [keyof typeof LIMITS, number][]) {
    const value = placement[name];
    if (value === undefined || (Number.isInteger(value) && value >= 1 && value <= most)) continue;
    throw invalidJob(`The ${name} of ${subject} is ${show(value)}.`, `Pass a whole number from 1 to ${most}.`);
  }
  return placement;
}

/** How many subtasks each operator has, and where the chains between them break. Subtask `i` runs on worker `i`. */
export class Layout {
  private readonly parallelisms = new Map<Node, number>();
  private readonly sharingTime = new Set<Node>();

  constructor(
    readonly graph: Graph,
    private readonly defaults: Placement,
  ) {
    for (const node of graph.nodes) {
      // Dealing records out would change their order, so an operator that follows others directly runs where they do.
      const main = node.inputs.filter(isMain);
      const follows = main.length > 0 && main.every(({ route }) => route.kind === 'forward');
      const inherited = follows ? Math.max(...main.map(({ from }) => this.parallelismOf(from))) : defaults.parallelism;
      this.parallelisms.set(node, node.placement.parallelism ?? inherited ?? 1);
      const isShared = (edge: Edge) =>
        !edge.from.hasEventTime || this.routeOf(edge, node).kind !== 'forward' || this.sharesTime(edge.from);
      if (node.inputs.length > 0 && node.inputs.every(isShared)) this.sharingTime.add(node);
    }
  }

  get workers(): number {
    return Math.max(...this.parallelisms.values());
  }

  parallelismOf(node: Node): number {
    return this.parallelisms.get(node)!;
  }

  /** Whether all its subtasks take their watermarks from the same senders, as they do after a shuffle. */
  sharesTime(node: Node): boolean {
    return this.sharingTime.has(node);
  }

  /** Only if the job sets it. */
  declaredMaxOf(node: Node): number | undefined {
    return node.placement.maxParallelism ?? this.defaults.maxParallelism;
  }

  /** A keyed operator must have a key group for each subtask. */
  maxParallelismOf(node: Node, saved: number | undefined): number {
    const [parallelism, max] = [this.parallelismOf(node), saved ?? this.declaredMaxOf(node) ?? DEFAULT_MAX_PARALLELISM];
    if (parallelism <= max || node.inputs.every(({ route }) => route.kind !== 'keyed'))
      return Math.max(parallelism, max);
    throw invalidJob(
      `The parallelism of ${node.label} is ${parallelism}, above its max parallelism of ${max}.`,
      "Lower it, or raise the max: defineJob('name', { maxParallelism: 1024 }, ...).",
    );
  }

  /** The operators that can have saved state. */
  declared(): DeclaredOperator[] {
    return this.graph.nodes.flatMap((node) => {
      const { uid, role, keyType, states, inputs } = node;
      const [keyMigrator] = inputs.flatMap(({ route }) => (route.kind === 'keyed' && route.keyMigrator) || []);
      const counts = { parallelism: this.parallelismOf(node), maxParallelism: this.declaredMaxOf(node) };
      return uid === undefined ? [] : [{ uid, role, keyType, keyMigrator, states, ...counts }];
    });
  }

  routeOf({ from, route }: Edge, to: Node): Route {
    return route.kind === 'forward' && this.parallelismOf(from) !== this.parallelismOf(to)
      ? { kind: 'rebalance' }
      : route;
  }

  startsStage(node: Node): boolean {
    const [first, second] = node.inputs;
    return (
      !first ||
      second !== undefined ||
      this.routeOf(first, node).kind !== 'forward' ||
      node.placement.startsChain === true
    );
  }
}
