import { DreyError, show } from '../../core/errors.ts';
import { isName } from '../../core/savepoint/model.ts';
import { describeType, sameType, type Type } from '../../core/schema/types.ts';
import type { Migrator } from '../../core/state/migrator.ts';
import type { AnyTag } from '../api/output-tag.ts';
import type { State } from '../state/store.ts';
import type { Placement } from './layout.ts';
import type { Operator, OperatorEnvironment } from './operator.ts';

/** How records get from one operator to the next. */
export type Route =
  | { readonly kind: 'forward' | 'rebalance' }
  | {
      readonly kind: 'keyed';
      readonly select: (record: never) => unknown;
      readonly keyType: Type;
      readonly keyMigrator?: Migrator;
    }
  | { readonly kind: 'broadcast'; readonly waits: boolean };

export interface Edge {
  readonly from: Node;
  /** Which of the sender's side outputs this reads, if not its main output. */
  readonly tag?: AnyTag;
  readonly route: Route;
  /** Which of the receiving operator's inputs this feeds. */
  readonly port: number;
}

/** A side output for records that the operator could not take. Someone must read it, or they would be lost. */
export interface Diversion {
  readonly option: string;
  readonly tag: AnyTag;
}

export interface NodeSpec {
  readonly role: string;
  readonly uid?: string;
  readonly inputs: readonly Edge[];
  readonly keyType?: Type;
  readonly states?: readonly State[];
  /** Of its main output, where a schema says. */
  readonly recordType?: Type;
  /** Whether its records have timestamps. The default is whether those of all its main inputs have. */
  readonly hasEventTime?: boolean;
  /** Whether its function can emit to side outputs of its own. */
  readonly emitsToAnyTag?: boolean;
  readonly diversions?: readonly Diversion[];
  /** What it writes to, if no other operator may. */
  readonly destination?: string;
  create(environment: OperatorEnvironment): Operator;
}

export interface Node extends NodeSpec {
  readonly label: string;
  readonly placement: Placement;
  readonly states: readonly State[];
  readonly hasEventTime: boolean;
}

/** A job's operators, each after those that feed it. */
export class Graph {
  readonly nodes: Node[] = [];

  add(spec: NodeSpec): Node {
    const { uid, states = [], hasEventTime = haveEventTime(spec.inputs) } = spec;
    const inputs = spec.inputs.map((edge) => ({ ...edge })); // a stream may be united with itself
    const node = { ...spec, inputs, label: this.labelFor(spec), states, hasEventTime, placement: {} };
    if (uid !== undefined) this.checkUid(node, uid);
    checkStates(node);
    const rival = this.nodes.find(({ destination }) => destination !== undefined && destination === spec.destination);
    if (rival)
      throw invalidJob(`Both ${rival.label} and ${node.label} write to ${spec.destination}.`, 'Give each its own.');
    this.nodes.push(node);
    return node;
  }

  /** The edges that leave a node, each with the node that it enters. */
  consumers(node: Node): { edge: Edge; to: Node }[] {
    return this.nodes.flatMap((to) => to.inputs.filter(({ from }) => from === node).map((edge) => ({ edge, to })));
  }

  checkDiversionsAreRead(): void {
    for (const node of this.nodes) {
      for (const { option, tag } of node.diversions ?? []) {
        if (this.consumers(node).some(({ edge }) => edge.tag?.name === tag.name)) continue;
        throw invalidJob(
          `In ${node.label}, ${option} is side output "${tag.name}", which nothing reads: its records would be lost.`,
          "Call sideOutput(tag).sink('uid', sink) on the stream that the operator gives.",
        );
      }
    }
  }

  /** An operator without a uid is named for the last one before it that has one. */
  private labelFor({ role, uid, inputs }: NodeSpec): string {
    if (uid !== undefined) return `${role} "${uid}"`;
    let anchor = inputs[0]!.from;
    while (anchor.uid === undefined) anchor = anchor.inputs[0]!.from;
    for (let number = 1; ; number++) {
      const label = `${role}${number > 1 ? ` ${number}` : ''} after ${anchor.label}`;
      if (this.nodes.every((node) => node.label !== label)) return label;
    }
  }

  private checkUid({ role }: Node, uid: string): void {
    // SQL, in which a uid names a schema, ignores case.
    const twin = this.nodes.find((node) => node.uid?.toLowerCase() === uid.toLowerCase());
    if (!twin) return;
    throw invalidJob(
      `The uid of ${role} "${uid}" is taken by ${twin.label}.`,
      'A uid addresses saved state, so give each operator its own.',
    );
  }
}

/** All the nodes whose records can reach these edges. */
export function upstream(edges: readonly Edge[]): Set<Node> {
  const reached = new Set(edges.map(({ from }) => from));
  for (const node of reached) for (const { from } of node.inputs) reached.add(from);
  return reached;
}

export const isMain = ({ route }: Edge) => route.kind !== 'broadcast';

export function haveEventTime(edges: readonly Edge[]): boolean {
  return edges.filter(isMain).every(({ from }) => from.hasEventTime);
}

/** The type of the key that all the main inputs share, if they are keyed. */
export function keyTypeOf(edges: readonly Edge[]): Type | undefined {
  const [first, ...others] = edges
    .filter(isMain)
    .map(({ route }) => (route.kind === 'keyed' ? route.keyType : undefined));
  const describe = (type: Type | undefined) => (type ? `keyed by ${describeType(type)}` : 'not keyed');
  const odd = others.map(describe).find((description) => description !== describe(first));
  if (odd === undefined) return first;
  throw invalidJob(
    `One input is ${describe(first)}, and the other ${odd}.`,
    'Key both with one schema, key neither, or broadcast() the second.',
  );
}

/** The type that the records of all these edges are known to have. */
export function recordTypeOf(edges: readonly Edge[]): Type | undefined {
  const [first, ...others] = edges.map(({ from, tag }) => (tag ?? from).recordType);
  return first && others.every((type) => type && sameType(type, first)) ? first : undefined;
}

/** Records that have no schema are stored as JSON. */
export function storedTypeOf(edges: readonly Edge[]): Type {
  return recordTypeOf(edges) ?? { kind: 'json' };
}

export function invalidJob(message: string, hint: string): DreyError {
  return new DreyError('INVALID_JOB', message, { hint });
}

/** `usage` shows the call written correctly. */
export function checkName(name: unknown, what: string, usage: string): asserts name is string {
  if (!isName(name)) throw invalidJob(`Expected ${what}, found ${show(name)}.`, `Write ${usage}.`);
}

/** Refuses an option that is misspelled, and so would be ignored. */
export function checkOptions(subject: string, options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw invalidJob(`${subject} has no option "${unknown}".`, `Its options are ${known.join(', ')}.`);
}

function checkStates({ label, states, inputs }: Node): void {
  const names = new Set<string>();
  for (const { name, kind, ttl } of states) {
    if (!isName(name) || (name.startsWith('_') && kind !== 'timers') || names.has(name.toLowerCase())) {
      throw invalidJob(
        `In ${label}, ${show(name)} cannot name a state.`,
        'Names must differ in more than case, and those that begin with "_" are reserved.',
      );
    }
    names.add(name.toLowerCase());
    // An entry is stamped by the records that write it, and expires by the watermark of the main input.
    const isTimed = inputs.every((edge) => edge.from.hasEventTime || (kind !== 'broadcast' && !isMain(edge)));
    if (ttl?.clock === 'event' && !isTimed) throw noEventTime(`In ${label}, the TTL of state "${name}"`);
  }
}

export function noEventTime(subject: string): DreyError {
  return invalidJob(
    `${subject} needs event time, but the records have no timestamps.`,
    "Give every source watermarks: job.source(uid, source, { watermarks: { timestamp: (record) => record.at, maxDelay: '5s' } }).",
  );
}
