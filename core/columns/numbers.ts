import type { Type } from '../schema/types.ts';
import { bitAt, bytesOf, type Column, packBits, viewOf } from './column.ts';

/** The types that one JavaScript number holds exactly: a boolean as 0 or 1, a date as milliseconds. */
export type NumericKind = 'boolean' | 'int32' | 'uint32' | 'int53' | 'float64' | 'date';

const NUMERIC_KINDS = new Set(['boolean', 'int32', 'uint32', 'int53', 'float64', 'date']);
const TWO_TO_32 = 2 ** 32;

export function isNumeric(type: Type): type is Type & { kind: NumericKind } {
  return NUMERIC_KINDS.has(type.kind) && !type.codec;
}

export function numbersToColumn(kind: NumericKind, numbers: Float64Array): Column {
  const { length } = numbers;
  switch (kind) {
    case 'boolean':
      return { length, values: packBits(length, (row) => numbers[row] !== 0) };
    case 'int32':
    case 'uint32':
      return { length, values: bytesOf(new Int32Array(numbers)) };
    case 'float64':
      return { length, values: bytesOf(numbers) };
    default:
      return { length, values: bytesOf(splitIntoHalves(numbers)) };
  }
}

export function columnToNumbers(kind: NumericKind, { length, values }: Column): Float64Array {
  switch (kind) {
    case 'boolean':
      return new Float64Array(length).map((_, row) => Number(bitAt(values!, row)));
    case 'int32':
      return new Float64Array(viewOf(Int32Array, values!).subarray(0, length));
    case 'uint32':
      return new Float64Array(viewOf(Uint32Array, values!).subarray(0, length));
    case 'float64':
      return viewOf(Float64Array, values!).subarray(0, length);
    default:
      return joinHalves(viewOf(Int32Array, values!), length);
  }
}

export function highHalf(integer: number): number {
  return Math.floor(integer / TWO_TO_32);
}

export function fromHalves(low: number, high: number): number {
  return high * TWO_TO_32 + (low >>> 0);
}

// 64-bit integers go by 32-bit halves, which is several times faster than by BigInt.
function splitIntoHalves(numbers: Float64Array): Int32Array {
  const halves = new Int32Array(2 * numbers.length);
  for (let row = 0; row < numbers.length; row++) {
    halves[2 * row] = numbers[row]!;
    halves[2 * row + 1] = highHalf(numbers[row]!);
  }
  return halves;
}

function joinHalves(halves: Int32Array, length: number): Float64Array {
  const numbers = new Float64Array(length);
  for (let row = 0; row < length; row++) numbers[row] = fromHalves(halves[2 * row]!, halves[2 * row + 1]!);
  return numbers;
}
