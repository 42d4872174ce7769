import type { Collector } from '../api/functions.ts';
import { refusePromise } from '../runtime/failure.ts';
import { checkName, type Edge, keyTypeOf, type NodeSpec } from '../runtime/graph.ts';
import type { Context } from './context.ts';
import { TIMER_STATE } from './primitive.ts';
import { type AnyFunction, functionNode, methodOf, needsKey, subjectOf } from './user-function.ts';

export type Callback = (value: unknown, ctx: Context, out: Collector<unknown>) => unknown;

/** `methods` names the function's method for each port. */
export function processNode(
  uid: string,
  inputs: readonly Edge[],
  fn: AnyFunction,
  methods: readonly string[],
): NodeSpec {
  const usage = methods.map((method) => `${method}(value, ctx, out) { ... }`).join(', ');
  checkName(uid, 'a uid', `process('uid', { ${usage} })`);
  const subject = subjectOf('process', uid);
  const callbacks = methods.map((name) => methodOf<Callback>(fn, name, subject));
  const onTimer = (fn as { onTimer?: unknown }).onTimer ? methodOf<Callback>(fn, 'onTimer', subject) : undefined;
  const hasTimers = keyTypeOf(inputs) !== undefined;
  if (onTimer && !hasTimers) throw needsKey(`In ${subject}, onTimer`);
  return functionNode({
    role: 'process',
    uid,
    inputs,
    fn,
    hasTimers,
    ownStates: hasTimers ? [TIMER_STATE] : [],
    logic: ({ context, out }) => ({
      onRecord(record, port) {
        const result = callbacks[port]!(record, context, out);
        if (result !== undefined) refusePromise(result, methods[port]!);
      },
      onTimer(time) {
        const result = onTimer?.(time, context, out);
        if (result !== undefined) refusePromise(result, 'onTimer');
      },
    }),
  });
}
