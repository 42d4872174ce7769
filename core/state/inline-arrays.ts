import type { Type } from '../schema/types.ts';

export type ArrayType = Type & { readonly kind: 'array'; readonly element: Type };

/** Keyed state keeps so many numbers of an array among a value's other numbers, off V8's heap. */
export const INLINE_ELEMENTS = 8;

export function isInlineArray(type: Type): type is ArrayType {
  if (type.kind !== 'array' || type.codec || type.element.codec) return false;
  return ['int32', 'uint32', 'int53', 'float64'].includes(type.element.kind);
}
