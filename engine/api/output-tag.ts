import type { z } from 'zod';
import { show } from '../../core/errors.ts';
import { compileAssert } from '../../core/schema/check.ts';
import { typeOf } from '../../core/schema/from-zod.ts';
import type { Type } from '../../core/schema/types.ts';
import { checkName, invalidJob } from '../runtime/graph.ts';

/** Names a side output, and types its records. Tags with one name are one output. */
export class OutputTag<in out T> {
  declare private readonly record?: (value: T) => T;
  readonly assertFits: ((value: unknown) => void) | undefined;

  constructor(
    readonly name: string,
    readonly recordType: Type | undefined,
  ) {
    this.assertFits = recordType && compileAssert(recordType, `a record for side output "${name}"`);
  }
}

/** With a schema, each record is checked against it. Without, give the type: `outputTag<Alert>('alerts')`. */
export function outputTag<T>(name: string, schema?: z.ZodType<T>): OutputTag<T> {
  checkName(name, "a side output's name", "outputTag('name')");
  return new OutputTag(name, schema && typeOf(schema));
}

/** A record on which a function threw, as plain data. */
export interface FailedRecord<T = unknown> {
  /** The operator, as messages name it. */
  readonly operator: string;
  readonly key?: unknown;
  /** Absent where a timer or a window's result failed. */
  readonly record?: T;
  readonly timestamp?: number;
  readonly error: { readonly name: string; readonly message: string; readonly at?: string };
}

export interface ErrorHandling<In> {
  /**
   * Where a record goes if the function throws on it, instead of failing the job.
   * Nothing is undone: what the call wrote to state, or emitted, before the throw stays.
   */
  readonly onError?: OutputTag<FailedRecord<In>> | OutputTag<FailedRecord>;
}

/** A tag whose records' type does not matter. */
export type AnyTag = Pick<OutputTag<unknown>, 'name' | 'recordType' | 'assertFits'>;

export function checkTag(tag: unknown, what: string): asserts tag is AnyTag {
  if (!(tag instanceof OutputTag))
    throw invalidJob(`${what} is ${show(tag)}.`, "Pass a tag made by outputTag('name').");
}
