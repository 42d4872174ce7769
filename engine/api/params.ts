import { z } from 'zod';
import { DreyError, quoteAll } from '../../core/errors.ts';
import { inputTypeOf } from '../../core/schema/from-zod.ts';
import { mapValues } from '../../core/schema/json.ts';
import type { Type } from '../../core/schema/types.ts';
import { Unreadable } from '../../formats/records/format.ts';
import { fromText, inField } from '../../formats/records/revive.ts';
import { schemaParser } from '../../formats/records/schema-parser.ts';
import type { JobDefinition } from './job.ts';

type Given = Readonly<Record<string, unknown>>;

export interface BoundParams {
  readonly params: unknown;
  /** Adds to an error the parameters that the job read but was not given, which are its likely cause. */
  explain(error: unknown): unknown;
}

export function bindParams(
  { name, paramsSchema }: Pick<JobDefinition, 'name' | 'paramsSchema'>,
  given: Given,
): BoundParams {
  if (!paramsSchema) return watchForMissing(given);
  const type = inputTypeOf(paramsSchema);
  const fields = type.kind === 'object' ? type.fields : undefined;
  const revive = (value: unknown, key: string) => {
    const field = fields?.find((candidate) => candidate.name === key);
    if (fields && !field) throw new Unreadable(`there is no parameter "${key}"`);
    return field && typeof value === 'string' ? inField(key, (text: string) => typed(text, field.type))(value) : value;
  };
  try {
    return { params: schemaParser(paramsSchema)(mapValues(given, revive)), explain: (error) => error };
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    const problem = error.message.replaceAll('field "', 'parameter "');
    const known = fields ? ` The job takes ${quoteAll(fields.map((field) => field.name))}.` : '';
    throw new DreyError('INVALID_OPTION', `Cannot run job "${name}": ${problem}.`, {
      hint: `Pass each as --param NAME=VALUE, numbers as 1234.5 and dates as 2027-01-31.${known}`,
    });
  }
}

/** Unlike a cell, a parameter that is empty or says `none` was given on purpose, so no default takes its place. */
function typed(text: string, type: Type): unknown {
  if (type.kind !== 'maybe') return fromText(type, { mark: 'likely-point' })(text);
  return type.nullable && text === 'null' ? null : typed(text, type.inner);
}

function watchForMissing(given: Given): BoundParams {
  const missing = new Set<string>();
  const params = new Proxy(given, {
    get(target, key: string) {
      if (typeof key === 'string' && !(key in target)) missing.add(key);
      return target[key];
    },
  });
  const explain = (error: unknown) => {
    if (!(error instanceof DreyError) || error.code !== 'INVALID_OPTION' || missing.size === 0) return error;
    const flags = Array.from(missing, (key) => `--param ${key}=VALUE`).join(' ');
    const message = `${error.message} The job read parameters that were not given: ${quoteAll(missing)}.`;
    return new DreyError(error.code, message, { hint: `Pass ${flags}.` });
  };
  return { params, explain };
}

/** For a job that is only planned. A parameter that is not given has its default, or is undefined. */
export function bindSomeParams(job: JobDefinition, given: Given): unknown {
  const { paramsSchema: schema } = job;
  const paramsSchema = schema instanceof z.ZodObject ? z.object(schema.shape).partial() : schema;
  return schema instanceof z.ZodObject || Object.keys(given).length > 0
    ? bindParams({ ...job, paramsSchema }, given).params
    : (schema?.safeParse({}).data ?? {});
}
