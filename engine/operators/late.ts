// A record that a window or a join cannot take any more is never lost unless the job asks for that.
import { DreyError } from '../../core/errors.ts';
import { type AnyTag, checkTag, OutputTag } from '../api/output-tag.ts';
import type { NodeSpec } from '../runtime/graph.ts';
import type { Primitive } from './primitive.ts';

export type LateOption = AnyTag | 'drop' | undefined;
export type LateRecords = (record: unknown) => void;

/** Where late records go if the job does not say. A file sink is added to read it. */
export const DEFAULT_LATE_TAG: AnyTag = new OutputTag('_late', undefined);

export function withLateOutput(spec: NodeSpec, late: LateOption): NodeSpec {
  if (late === 'drop') return spec;
  const tag = late ?? DEFAULT_LATE_TAG;
  checkTag(tag, `The late option of "${spec.uid}"`);
  return { ...spec, diversions: [...(spec.diversions ?? []), { option: 'late', tag }] };
}

export function lateRecords({ environment, scope }: Primitive, late: LateOption): LateRecords {
  const count = environment.metrics.counter('lateRecords');
  const tag = late === 'drop' ? undefined : (late ?? DEFAULT_LATE_TAG);
  return (record) => {
    count.inc();
    tag?.assertFits?.(record);
    if (tag) environment.output.side(tag.name)(record, scope.timestamp);
  };
}

/** Of the current record, which must have one. */
export function timestampOf({ scope }: Primitive): number {
  if (Number.isFinite(scope.timestamp)) return scope.timestamp;
  throw new DreyError('INVALID_JOB', 'a record has no timestamp, so it cannot be placed in event time.', {
    hint: 'What is emitted from a processing-time timer, or from a broadcast side without watermarks, has none. Emit it to a side output, or from an event-time timer.',
  });
}
