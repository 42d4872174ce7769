import { DreyError, show } from '../../core/errors.ts';
import type { DeclaredState } from '../../core/savepoint/migration.ts';
import type { Type } from '../../core/schema/types.ts';
import type { Operator, OperatorEnvironment } from './operator.ts';

/** How records get from one operator to the next. */
export type Route =
  { readonly kind: 'forward' } | { readonly kind: 'keyed'; readonly select: (record: never) => unknown };

export interface Edge {
  readonly from: Node;
  readonly route: Route;
  /** Which of the receiving operator's inputs this feeds. */
  readonly port: number;
}

export interface NodeSpec {
  readonly role: string;
  readonly uid?: string;
  readonly inputs: readonly Edge[];
  readonly keyType?: Type;
  readonly states?: readonly DeclaredState[];
  /** Whether its records have timestamps. The default is whether all its inputs' have. */
  readonly hasEventTime?: boolean;
  /** What it writes to, if no other operator may. */
  readonly destination?: string;
  create(environment: OperatorEnvironment): Operator;
}

export interface Node extends NodeSpec {
  readonly label: string;
  readonly states: readonly DeclaredState[];
  readonly hasEventTime: boolean;
}

/** A job's operators, each after those that feed it. */
export class Graph {
  readonly nodes: Node[] = [];

  add(spec: NodeSpec): Node {
    const { role, uid, inputs, states = [], hasEventTime = inputs.every(({ from }) => from.hasEventTime) } = spec;
    const label =
      uid === undefined ? `${role} after ${inputs[0]!.from.label.replace(/^.*? after /, '')}` : `${role} "${uid}"`;
    const node = { ...spec, label, states, hasEventTime };
    if (uid !== undefined) this.checkUid(node, uid);
    checkStates(node);
    const rival = this.nodes.find(({ destination }) => destination !== undefined && destination === spec.destination);
    if (rival) throw invalidJob(`Both ${rival.label} and ${label} write to ${spec.destination}.`, 'Give each its own.');
    this.nodes.push(node);
    return node;
  }

  private checkUid({ role }: Node, uid: string): void {
    // SQL, in which a uid names a schema, ignores case.
    const twin = this.nodes.find((node) => node.uid?.toLowerCase() === uid.toLowerCase());
    if (twin)
      throw invalidJob(
        `The uid of ${role} "${uid}" is taken by ${twin.label}.`,
        'A uid addresses saved state, so give each operator its own.',
      );
  }
}

export function invalidJob(message: string, hint: string): DreyError {
  return new DreyError('INVALID_JOB', message, { hint });
}

const isName = (name: unknown): name is string =>
  typeof name === 'string' && /^\P{Cc}+$/u.test(name) && name.isWellFormed();

/** `usage` shows the call written correctly. */
export function checkName(name: unknown, what: string, usage: string): asserts name is string {
  if (!isName(name)) throw invalidJob(`Expected ${what}, found ${show(name)}.`, `Write ${usage}.`);
}

function checkStates({ label, states, hasEventTime }: Node): void {
  const names = new Set<string>();
  for (const { name, kind, ttl } of states) {
    if (!isName(name) || (name.startsWith('_') && kind !== 'timers') || names.has(name.toLowerCase())) {
      throw invalidJob(
        `In ${label}, ${show(name)} cannot name a state.`,
        'Names must differ in more than case, and those that begin with "_" are reserved.',
      );
    }
    names.add(name.toLowerCase());
    if (ttl?.clock === 'event' && !hasEventTime) throw noEventTime(`In ${label}, the TTL of state "${name}"`);
  }
}

export function noEventTime(subject: string): DreyError {
  return invalidJob(
    `${subject} needs event time, but the records have no timestamps.`,
    "Give every source watermarks: job.source(uid, source, { watermarks: { timestamp: (record) => record.at, maxDelay: '5s' } }).",
  );
}
