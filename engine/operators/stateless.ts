// Each of these is compiled for its one place in the job, so that V8 inlines a whole chain of them into one function.
import type { z } from 'zod';
import { Code } from '../../core/codegen.ts';
import { show } from '../../core/errors.ts';
import { compileAssert } from '../../core/schema/check.ts';
import { typeOf } from '../../core/schema/from-zod.ts';
import { checkFunction, failureIn, notAwaited } from '../runtime/failure.ts';
import { type Edge, invalidJob, type NodeSpec } from '../runtime/graph.ts';

/** Each calls `fn`, and `emit`s what comes of it. */
const BODIES = {
  map: 'const result = fn(record); refusePromise(result); emit(result, timestamp);',
  filter: 'const result = fn(record); refusePromise(result); if (result) emit(record, timestamp);',
  flatMap: `
    out.timestamp = timestamp;
    const result = fn(record, out);
    refusePromise(result);
    if (result !== undefined) for (const each of asResults(result)) emit(each, timestamp);`,
  returns: 'fn(record); emit(record, timestamp);',
};

export function statelessNode(role: keyof typeof BODIES, inputs: readonly Edge[], fn: unknown): NodeSpec {
  checkFunction(fn, `The function of ${role}()`);
  return {
    role,
    inputs,
    create({ output, label }) {
      const code = new Code();
      const input = code.compile<(record: unknown, timestamp: number) => void>(`((fn, emit, asResults) => {
        const out = { timestamp: NaN, collect: (value) => emit(value, out.timestamp) };
        const refusePromise = (result) => {
          if (typeof result === 'object' && typeof result?.then === 'function') throw ${code.ref(notAwaited)}('the function', result);
        };
        return (record, timestamp) => {
          try { ${BODIES[role]} } catch (error) { throw ${code.ref(failureIn)}(${code.ref(label)}, error); }
        };
      })(${[fn, output.emit, asResults].map((value) => code.ref(value))})`);
      return { inputs: [input] };
    },
  };
}

export function checkNode(inputs: readonly Edge[], schema: z.ZodType): NodeSpec {
  return statelessNode('returns', inputs, compileAssert(typeOf(schema), 'a record'));
}

/** A string is iterable too, but is never meant as its letters. */
export function asResults(result: unknown): Iterable<unknown> {
  if (typeof result === 'object' && result !== null && Symbol.iterator in result) return result as Iterable<unknown>;
  throw invalidJob(
    `the function returned ${show(result)}.`,
    'Return an array or another iterable, or pass each result to out.collect().',
  );
}
