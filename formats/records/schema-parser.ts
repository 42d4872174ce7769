import { z } from 'zod';
import { show } from '../../core/errors.ts';
import { Unreadable } from './format.ts';

const MAX_PROBLEMS = 3;

/** For text that could not be turned into these, zod would only say that it is text. */
const SPELLINGS: Record<string, string> = {
  number: 'a number',
  bigint: 'a whole number',
  boolean: 'true or false',
  date: 'a date such as 2027-01-31 or 2027-01-31T09:30:00Z',
};

/** Parses with a schema, and words the first few of its complaints. */
export function schemaParser<T>(schema: z.ZodType<T>): (value: unknown) => T {
  const fast = z.compile(schema);
  return (value) => {
    const result = fast.safeParse(value);
    if (result.success) return result.data;
    const problems = result.error.issues.slice(0, MAX_PROBLEMS).map((issue) => describeIssue(issue, value));
    throw new Unreadable(problems.join('; '));
  };
}

function describeIssue(issue: z.core.$ZodIssue, record: unknown): string {
  const { path, message } = issue;
  const found = path.reduce((parent, key) => (parent as Record<PropertyKey, unknown> | undefined)?.[key], record);
  const subject = path.length === 0 ? 'the record' : `field "${z.core.toDotPath(path)}"`;
  if (found === undefined) return `${subject} is missing`;
  const spelling = issue.code === 'invalid_type' && typeof found === 'string' && SPELLINGS[issue.expected];
  return `${subject} is ${show(found)}${spelling ? `, which is not ${spelling}` : ` (${message})`}`;
}
