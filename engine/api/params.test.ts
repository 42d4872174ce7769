import { defineJob, fileSink, fileSource, generatorSource, runJob, z } from 'drey';
import { expect, test } from 'vitest';
import { failureOf } from '../../core/scratch.fixture.ts';

async function received(schema, params) {
  let seen;
  const job = defineJob('j', { params: schema }, (job) => {
    seen = job.params;
    job.source('none', generatorSource({ count: 0, generate: (i) => i })).sink('nowhere', { write() {} });
  });
  await runJob(job, { params });
  return seen;
}

test.each([
  ['007', z.string(), '007'],
  ['-1.5', z.number(), -1.5],
  [3, z.int(), 3],
  ['9007199254740993', z.int64(), 9007199254740993n],
  ['false', z.boolean().default(true), false],
  ['2027-01-31', z.date(), new Date('2027-01-31T00:00Z')],
  ['["a","b"]', z.array(z.string()), ['a', 'b']],
  ['a,b', z.string().transform((text) => text.split(',')), ['a', 'b']],
  ['', z.string().default('x'), ''],
  ['null', z.int().nullable().default(1), null],
  [undefined, z.int().default(5), 5],
])('the parameter %j becomes what its schema names', async (given, p, expected) => {
  expect(await received(z.object({ p }), { p: given })).toEqual({ p: expected });
});

test.each([
  [{}, 'parameter "input" is missing'],
  [{ input: 'a', limt: '1' }, 'there is no parameter "limt"'],
  [{ input: 'a', limit: 'NaN' }, `parameter "limit" is 'NaN', which is not a number`],
  [{ input: 'a', limit: '1,234' }, 'parameter "limit": in "1,234" the mark could'],
])('%j is refused, with the names that the job takes', async (params, problem) => {
  const error = await failureOf(() => received(z.object({ input: z.string(), limit: z.number().default(1) }), params));
  expect(error).toMatchObject({
    code: 'INVALID_OPTION',
    message: expect.stringContaining(problem),
    hint: expect.stringContaining('"input", "limit"'),
  });
});

test('without a schema, a path that was not given is traced to its parameter', async () => {
  const job = defineJob('j', (job) => {
    job.source('input', fileSource(job.params.input)).sink('output', fileSink(job.params.output));
  });
  const error = await failureOf(() => runJob(job));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', hint: 'Pass --param input=VALUE --param output=VALUE.' });
});
