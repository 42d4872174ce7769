// What every function with state has in common, whichever operator calls it.
import { isKeyed } from '../../core/savepoint/model.ts';
import { compileAssert } from '../../core/schema/check.ts';
import { typeOf } from '../../core/schema/from-zod.ts';
import type { StateDescriptors } from '../../core/state/descriptors.ts';
import type { Collector, StatefulFunction } from '../api/functions.ts';
import type { AnyTag } from '../api/output-tag.ts';
import { checkFunction } from '../runtime/failure.ts';
import { type Edge, invalidJob, isMain, keyTypeOf, type NodeSpec } from '../runtime/graph.ts';
import type { State } from '../state/store.ts';
import { Context } from './context.ts';
import { errorDiversions } from './on-error.ts';
import { type Logic, Primitive } from './primitive.ts';

export interface AnyFunction extends Omit<StatefulFunction<never, unknown, StateDescriptors>, 'open' | 'onError'> {
  open?(runtime: never, state: never): unknown;
  readonly onError?: AnyTag;
  readonly broadcast?: StateDescriptors;
}

/** What an operator needs to call a function. */
export interface Calling {
  readonly primitive: Primitive;
  readonly context: Context;
  /** Emits with the timestamp of the primitive's scope. */
  readonly out: Collector<unknown>;
}

export interface FunctionSetup {
  readonly role: string;
  readonly uid: string | undefined;
  readonly inputs: readonly Edge[];
  readonly fn: AnyFunction;
  /** The operator's states, beside those that the function declares. */
  readonly ownStates?: readonly State[];
  /** Whether the function may set timers. */
  readonly hasTimers?: boolean;
  logic(calling: Calling): Logic;
}

export function subjectOf(role: string, uid: string | undefined): string {
  return uid === undefined ? `${role}()` : `${role} "${uid}"`;
}

/** A method of a function, checked and bound. */
export function methodOf<Method>(fn: object, name: string, subject: string): Method {
  const method = (fn as Record<string, () => unknown> | undefined)?.[name];
  checkFunction(method, `${name} of ${subject}`);
  return method!.bind(fn) as Method;
}

export function functionNode({
  role,
  uid,
  inputs,
  fn,
  ownStates = [],
  hasTimers = false,
  logic,
}: FunctionSetup): NodeSpec {
  checkMembers(subjectOf(role, uid), fn);
  const declared = declaredStates(subjectOf(role, uid), fn, inputs);
  if (uid === undefined && declared.length > 0) {
    throw invalidJob(
      `The function of ${role}() has state, but no uid to save it under.`,
      `Write ${role}('uid', { state, ... }).`,
    );
  }
  const states = [...declared, ...ownStates];
  const recordType = fn.emits && typeOf(fn.emits);
  const assertFits = recordType && compileAssert(recordType, 'an emitted record');

  const attach = (primitive: Primitive) => {
    const { scope, environment } = primitive;
    const { emit } = environment.output;
    const context = new Context(primitive, declared, hasTimers);
    const collect = (value: unknown) => {
      assertFits?.(value);
      emit(value, scope.timestamp);
    };
    return {
      logic: logic({ primitive, context, out: { collect } }),
      open: () => fn.open?.(environment.runtime as never, context.state as never),
      close: () => fn.close?.(),
    };
  };
  const setup = { states, onError: fn.onError, broadcastPort: inputs.find((edge) => !isMain(edge))?.port, attach };
  return {
    role,
    uid,
    inputs,
    keyType: keyTypeOf(inputs),
    states,
    recordType,
    emitsToAnyTag: true,
    diversions: errorDiversions(fn.onError),
    create: (environment) => new Primitive(environment, setup),
  };
}

const MEMBERS = ['state', 'broadcast', 'emits', 'onError', 'onTimer', 'open', 'close', 'migrateFrom'];
const OPTIONS_OF: Record<string, string> = {
  ttl: 'a state',
  late: 'window() or intervalJoin()',
  allowedLateness: 'window()',
  early: 'window()',
};

/** A function may have members of its own, so only those that are clearly meant for drey are refused. */
function checkMembers(subject: string, fn: object): void {
  const plain = (name: string) => name.toLowerCase().replace(/_|s$/g, '');
  for (const name of Object.keys(fn)) {
    const meant = MEMBERS.find((member) => plain(member) === plain(name) && !(member in fn));
    if (!meant && !Object.hasOwn(OPTIONS_OF, name)) continue;
    throw invalidJob(
      `In ${subject}, the member "${name}" would be ignored.`,
      meant ? `Write ${meant}.` : `It is an option of ${OPTIONS_OF[name]}. If it is your own, rename it.`,
    );
  }
}

function declaredStates(subject: string, fn: AnyFunction, inputs: readonly Edge[]): State[] {
  const named = (descriptors: StateDescriptors | undefined, isBroadcast: boolean) =>
    Object.entries(descriptors ?? {}).map(([name, descriptor]): State => {
      if (descriptor?.valueType && (descriptor.kind === 'broadcast') === isBroadcast) return { ...descriptor, name };
      throw invalidJob(
        `In ${subject}, "${name}" is not declared as ${isBroadcast ? 'a broadcast' : 'a keyed or operator'} state.`,
        'Write state: { name: valueState(schema) }, or broadcast: { name: broadcastState(key, value) }.',
      );
    });
  const [own, shared] = [named(fn.state, false), named(fn.broadcast, true)];
  const keyed = own.find(isKeyed);
  if (keyed && !keyTypeOf(inputs)) throw needsKey(`In ${subject}, state "${keyed.name}"`);
  if (shared.length > 0 && inputs.every(isMain)) {
    throw invalidJob(
      `In ${subject}, state "${shared[0]!.name}" needs a broadcast input.`,
      'Write main.connect(other.broadcast()).process(...).',
    );
  }
  return [...own, ...shared];
}

export function needsKey(subject: string): Error {
  return invalidJob(`${subject} needs a key, but the stream has none.`, 'Call keyBy(...) right before it.');
}
