import { Code, literal } from '../../core/codegen.ts';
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
    // Compiled for this operator alone, so that V8 knows which stores the function uses, and inlines their code.
    logic({ context, out }) {
      const code = new Code();
      const call = (callback: Callback, name: string) =>
        `const result = ${code.ref(callback)}(value, ${code.ref(context)}, ${code.ref(out)});
        if (result !== undefined) ${code.ref(refusePromise)}(result, ${literal(name)});`;
      return code.compile(`{
        onRecord(value, port) { ${callbacks.map((callback, port) => `if (port === ${port}) { ${call(callback, methods[port]!)} }`).join(' else ')} },
        onTimer(value) { ${onTimer ? call(onTimer, 'onTimer') : ''} },
      }`);
    },
  });
}
