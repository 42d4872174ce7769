import type { Column } from '../../../core/columns/column.ts';
import { bitAt } from '../../../core/columns/column.ts';
import { columnToTexts, textsToColumn } from '../../../core/columns/text.ts';
import type { Type } from '../../../core/schema/types.ts';
import { demand } from '../../damage.ts';
import { JavaInput } from '../java/input.ts';
import { ListBuilder } from './builders.ts';
import { tuple } from './composites.ts';
import type { Serializer } from './serializer.ts';
import { isNullable, Undecodable } from './values.ts';

/** Flink counts elements with an i32. Avro puts them in blocks, each after a varint, until one is empty. */
export type Counting = 'i32' | 'blocks';

export function list(element: Serializer, counting: Counting = 'i32'): Serializer<readonly unknown[]> {
  // Only the bytes that are left can show that a count is garbled.
  if (takesNoBytes(element)) throw new Undecodable('a collection of empty values');

  function each(input: JavaInput, read: (input: JavaInput) => void): number {
    let total = 0;
    let count: number;
    do {
      count = counting === 'i32' ? input.count() : input.varint();
      demand(count <= input.left, 'an array counts more elements than there are bytes');
      for (let left = count; left > 0; left--) read(input);
      total += count;
    } while (counting === 'blocks' && count > 0);
    return total;
  }

  const skip = element.skip.bind(element);
  return {
    type: { kind: 'array', element: element.type },
    reader() {
      const elements = element.reader();
      const read = elements.read.bind(elements);
      const column = new ListBuilder(elements);
      return column.reading((input: JavaInput) => column.add(each(input, read)));
    },
    skip: (input) => void each(input, skip),
    write(values, out) {
      if (counting === 'i32') out.i32(values.length);
      else if (values.length > 0) out.varint(values.length);
      for (const value of values) element.write(value, out);
      if (counting === 'blocks') out.u8(0);
    },
  };
}

function takesNoBytes(serializer: Serializer): boolean {
  try {
    serializer.skip(new JavaInput(Buffer.alloc(0)));
    return true;
  } catch {
    return false;
  }
}

/**
 * Java lets a map's key be null and SQL does not. So that maps by string are still SQL's maps, that key is shown
 * as this text. It begins with a code point that Unicode keeps out of text.
 */
const NULL_KEY = '\ufdd1null';

/** What a map of these keys needs beyond being a list of entries. */
export function mapShape(key: Type, value: Type) {
  const isText = isNullable(key) && key.inner.kind === 'string';
  return {
    type: { kind: 'map', key: isText ? key.inner : key, value } satisfies Type,
    entries: (map: ReadonlyMap<unknown, unknown>): [unknown, unknown][] =>
      [...map].map(([key, value]) => [isText && key === NULL_KEY ? null : key, value]),
    column(column: Column): Column {
      const entries = column.children![0]!;
      const [keys, values] = entries.children as [Column, Column];
      if (!isText || !keys.validity) return column;
      const texts = columnToTexts(keys).map((text, row) => (bitAt(keys.validity!, row) ? text : NULL_KEY));
      return { ...column, children: [{ ...entries, children: [textsToColumn(texts), values] }] };
    },
  };
}

export function map(
  key: Serializer,
  value: Serializer,
  counting?: Counting,
): Serializer<ReadonlyMap<unknown, unknown>> {
  const entries = list(tuple([key, value]), counting);
  const shape = mapShape(key.type, value.type);
  return {
    type: shape.type,
    reader() {
      const reader = entries.reader();
      return { ...reader, finish: () => shape.column(reader.finish()) };
    },
    skip: entries.skip,
    write: (map, out) => entries.write(shape.entries(map), out),
  };
}
