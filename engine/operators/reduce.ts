import type { z } from 'zod';
import { typeOf } from '../../core/schema/from-zod.ts';
import { describeState, type StateOptions } from '../../core/state/descriptors.ts';
import { type ReduceFunction, reducing } from '../../core/state/fold.ts';
import type { ReducingState } from '../../core/state/handles.ts';
import type { AnyTag } from '../api/output-tag.ts';
import { checkName, type Edge, type NodeSpec, storedTypeOf } from '../runtime/graph.ts';
import type { Logic } from './primitive.ts';
import { type Calling, functionNode } from './user-function.ts';

export function reduceNode<T>(
  uid: string,
  inputs: readonly Edge[],
  reduce: ReduceFunction<T>,
  { schema, onError, ...options }: StateOptions & { schema?: z.ZodType<T>; onError?: AnyTag },
): NodeSpec {
  checkName(uid, 'a uid', "reduce('uid', (a, b) => ...)");
  const recordType = schema ? typeOf(schema) : storedTypeOf(inputs);
  const state = { ...describeState('reducing', recordType, options), name: 'reduced', fold: reducing(reduce) };
  const logic = ({ primitive, out }: Calling): Logic => {
    const reduced = primitive.state.store<ReducingState<unknown>>(state.name);
    return {
      onRecord(record) {
        reduced.add(record);
        out.collect(reduced.get());
      },
    };
  };
  return { ...functionNode({ role: 'reduce', uid, inputs, fn: { onError }, ownStates: [state], logic }), recordType };
}
