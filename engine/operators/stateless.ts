// Each of these is compiled for its one place in the job, so that V8 inlines a whole chain of them into one function.
import type { z } from 'zod';
import { Code } from '../../core/codegen.ts';
import { show } from '../../core/errors.ts';
import { compileAssert } from '../../core/schema/check.ts';
import { typeOf } from '../../core/schema/from-zod.ts';
import type { AnyTag } from '../api/output-tag.ts';
import { checkFunction, refusePromise } from '../runtime/failure.ts';
import { checkName, checkOptions, type Edge, invalidJob, type NodeSpec, recordTypeOf } from '../runtime/graph.ts';
import { errorDiversions, errorHandler } from './on-error.ts';
import type { Logic } from './primitive.ts';
import { type AnyFunction, type Calling, functionNode, methodOf, subjectOf } from './user-function.ts';

/** What each does with the `result` of its function. */
const BODIES = {
  map: 'emit(result, timestamp);',
  filter: 'if (result) emit(record, timestamp);',
  flatMap: 'if (result !== undefined) for (const each of asResults(result)) emit(each, timestamp);',
};

type Transform = keyof typeof BODIES;

const PROMISE_TEST =
  "if (typeof result === 'object' && typeof result?.then === 'function') refusePromise(result, 'the function');";

/** The arguments are a function and its options, an object with a method, or a uid and such an object. */
export function transformNode(role: Transform, inputs: readonly Edge[], given: readonly unknown[]): NodeSpec {
  const node = pickNode(role, inputs, given);
  return role === 'filter' ? { ...node, recordType: recordTypeOf(inputs) } : node;
}

function pickNode(role: Transform, inputs: readonly Edge[], given: readonly unknown[]): NodeSpec {
  const [first, second] = given;
  if (given[typeof first === 'object' ? 1 : 2] !== undefined) {
    throw invalidJob(`${role}() would ignore its last argument.`, `Write ${role}('uid', { ${role}, onError }).`);
  }
  if (typeof first === 'string') {
    checkName(first, 'a uid', `${role}('uid', { state, ${role}(value, ctx) { ... } })`);
    return richNode(role, first, inputs, (typeof second === 'function' ? { [role]: second } : second) as AnyFunction);
  }
  if (typeof first === 'object' && first !== null) return richNode(role, undefined, inputs, first);
  const options = (second ?? {}) as { onError?: AnyTag };
  checkOptions(`${role}()`, options, ['onError']);
  return statelessNode(role, inputs, first, options.onError);
}

function statelessNode(role: Transform, inputs: readonly Edge[], fn: unknown, onError?: AnyTag): NodeSpec {
  checkFunction(fn, `The function of ${role}()`);
  return {
    role,
    inputs,
    diversions: errorDiversions(onError),
    create(environment) {
      const code = new Code();
      const given = [fn, environment.output.emit, errorHandler(environment, onError), asResults, refusePromise];
      const input = code.compile<
        (record: unknown, timestamp: number) => void
      >(`((fn, emit, fail, asResults, refusePromise) => {
        const out = { timestamp: NaN, collect: (value) => emit(value, out.timestamp) };
        return (record, timestamp) => {
          try {
            const result = ${role === 'flatMap' ? '(out.timestamp = timestamp, fn(record, out))' : 'fn(record)'};
            ${PROMISE_TEST} ${BODIES[role]}
          } catch (error) {
            fail(error, record, timestamp);
          }
        };
      })(${given.map((value) => code.ref(value))})`);
      return { inputs: [input] };
    },
  };
}

/** The same for an object with a method, which may have `open`, `close` and state. */
function richNode(role: Transform, uid: string | undefined, inputs: readonly Edge[], fn: AnyFunction): NodeSpec {
  const method = methodOf(fn, role, subjectOf(role, uid));
  const logic = ({ context, out }: Calling): Logic => {
    const code = new Code();
    const given = [method, context, out, out.collect, asResults, refusePromise];
    return code.compile(`((fn, ctx, out, emit, asResults, refusePromise, timestamp) => ({
      onRecord(record) { const result = fn(record, ctx, out); ${PROMISE_TEST} ${BODIES[role]} },
    }))(${given.map((value) => code.ref(value))})`);
  };
  return functionNode({ role, uid, inputs, fn, logic });
}

export function checkNode(inputs: readonly Edge[], schema: z.ZodType): NodeSpec {
  const recordType = typeOf(schema);
  const assertFits = compileAssert(recordType, 'a record');
  const check = (record: unknown) => {
    assertFits(record);
    return record;
  };
  return { ...statelessNode('map', inputs, check), role: 'returns', recordType };
}

export function relayNode(inputs: readonly Edge[]): NodeSpec {
  return {
    role: 'broadcast',
    inputs,
    recordType: recordTypeOf(inputs),
    create: ({ output }) => ({ inputs: [output.emit] }),
  };
}

/** A string is iterable too, but is never meant as its letters. */
function asResults(result: unknown): Iterable<unknown> {
  if (typeof result === 'object' && result !== null && Symbol.iterator in result) return result as Iterable<unknown>;
  throw invalidJob(
    `the function returned ${show(result)}.`,
    'Return an array or another iterable, or pass each result to out.collect().',
  );
}
