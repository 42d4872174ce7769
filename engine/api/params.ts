import { DreyError, quoteAll } from '../../core/errors.ts';
import { inputTypeOf } from '../../core/schema/from-zod.ts';
import { mapValues } from '../../core/schema/json.ts';
import { Unreadable } from '../../formats/records/format.ts';
import { fromText, inField, schemaParser } from '../../formats/records/revive.ts';
import type { JobDefinition } from './job.ts';

export interface BoundParams {
  readonly params: unknown;
  /** Adds to an error the parameters that the job read but was not given, which are its likely cause. */
  explain(error: unknown): unknown;
}

export function bindParams(
  { name, paramsSchema }: JobDefinition,
  given: Readonly<Record<string, unknown>>,
): BoundParams {
  if (!paramsSchema) return watchForMissing(given);
  const type = inputTypeOf(paramsSchema);
  const fields = type.kind === 'object' ? type.fields : undefined;
  const hint = `Pass each as --param NAME=VALUE.${fields ? ` The job takes ${quoteAll(fields.map((field) => field.name))}.` : ''}`;
  const revive = (value: unknown, key: string) => {
    const field = fields?.find((candidate) => candidate.name === key);
    if (fields && !field) throw new Unreadable(`there is no parameter "${key}"`);
    return field && typeof value === 'string' ? inField(key, fromText(field.type, { decimalMark: '.' }))(value) : value;
  };
  try {
    return {
      params: schemaParser(paramsSchema)(mapValues(given, (value, key) => revive(value, key))),
      explain: (error) => error,
    };
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    throw new DreyError(
      'INVALID_OPTION',
      `Cannot run job "${name}": ${error.message.replaceAll('field "', 'parameter "')}.`,
      { hint },
    );
  }
}

function watchForMissing(given: Readonly<Record<string, unknown>>): BoundParams {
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
    return new DreyError(
      error.code,
      `${error.message} The job read parameters that were not given: ${quoteAll(missing)}.`,
      { hint: `Pass ${flags}.` },
    );
  };
  return { params, explain };
}
