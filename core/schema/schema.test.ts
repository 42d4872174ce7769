import { expect, test } from 'vitest';
import { bytes, decimal, mapState, valueState, z } from '../../index.ts';
import { queryOnce, rowsOf, visitKeys } from '../savepoint/jobs.fixture.ts';
import { failureOf, scratch } from '../scratch.fixture.ts';

const codec = (stored, Class, encode) => z.codec(stored, z.instanceof(Class), { decode: (v) => new Class(v), encode });
const Url = codec(z.string(), URL, (url) => url.href);
const Pattern = codec(z.string(), RegExp, (pattern) => pattern.source);
const variant = (tag, x) => z.object({ tag: z.literal(tag), x });
const nest = (depth, wrap, core) => Array.from({ length: depth }).reduce((inner) => wrap(inner), core);

const store = (schema, value, options) =>
  visitKeys({ state: { s: valueState(schema) }, visit: ({ state }) => state.s.update(value) }, options);

test.each([
  ['field "run" is a function', z.object({ run: z.function() })],
  ['field "a.b[]" is a symbol', z.object({ a: z.object({ b: z.array(z.symbol()) }) })],
  ['it is a custom type', z.instanceof(URL)],
  ['it is a transform', z.string().transform(Number)],
  ['a name that JavaScript reserves', z.object({ ['__proto__']: z.string() })],
  ['half a surrogate pair', z.object({ '\ud83d': z.string() })],
  ['nested more than 40 deep', nest(41, z.array, z.string())],
  ['a codec that may store nothing', codec(z.string().nullable(), URL, String)],
  ['convert it differently', z.discriminatedUnion('tag', [variant('a', Url), variant('b', Pattern)])],
  ['Expected a zod schema', { count: z.int32() }],
])('a schema is refused when it is declared: %s', async (message, schema) => {
  const error = await failureOf(() => valueState(schema));
  expect(error).toMatchObject({ code: 'INVALID_SCHEMA', message: expect.stringContaining(message) });
});

test.each([z.array(z.string()), z.string().nullable(), z.unknown(), Url])('only plain data is a key (%#)', (key) => {
  expect(() => mapState(key, z.string())).toThrow('cannot be a key');
});

const cyclic = { children: [] };
cyclic.children.push(cyclic);

test.each([
  ['is 1.5, not a 32-bit integer', z.int32(), 1.5],
  ['is 2147483648, not a 32-bit integer', z.int32(), 2 ** 31],
  ['not a safe integer', z.int(), 2 ** 53],
  ['is NaN, not a finite number', z.number(), Number.NaN],
  ['is Infinity, not a finite number', z.number(), Infinity],
  ['not a bigint of 64 bits', z.bigint(), 2n ** 63n],
  ['not an unsigned bigint', z.uint64(), -1n],
  ['not a valid Date', z.date(), new Date(Number.NaN)],
  ['not a Uint8Array', bytes(), [1]],
  ['exactly 2 places', decimal(4, 2), '1.5'],
  ['at most 4 digits', decimal(4, 2), '100.00'],
  ['not "a" | "b"', z.enum(['a', 'b']), 'c'],
  ['field "b" is not in the schema', z.object({ a: z.int() }), { a: 1, b: 2 }],
  ['field "a[1].b" is missing', z.object({ a: z.array(z.object({ b: z.int() })) }), { a: [{ b: 1 }, {}] }],
  ['field "a" is null', z.object({ a: z.int().optional() }), { a: null }],
  ['not an array of 2 items', z.tuple([z.int(), z.int()]), [1, 2, 3]],
  ['field "tag" is \'c\'', z.discriminatedUnion('tag', [variant('a', Url), variant('b', Url)]), { tag: 'c' }],
  ['which the schema refuses', z.int().min(1), 0],
  ['only https', Url.refine((url) => url.protocol === 'https:', 'only https'), new URL('ftp://example.com')],
  ['never 1', z.unknown().refine((value) => value !== 1, 'never 1'), 1],
  ['in order', z.tuple([z.int(), z.int()]).refine(([a, b]) => a < b, 'in order'), [2, 1]],
  ['even', z.object({ n: z.int().refine((n) => n % 2 === 0, 'even') }), { n: 1 }],
  ['Too big', z.float32(), 1e300],
  ['Invalid email', z.email(), 'nobody'],
  ['it holds a function', z.unknown(), { run() {} }],
  ['it contains itself', z.unknown(), cyclic],
  ['nested more than 500 deep', z.unknown(), nest(501, (inner) => [inner], 0)],
])('a value is refused, naming its place: %s', async (problem, schema, value) => {
  const { code, message } = await failureOf(() => store(schema, value));
  expect(code).toBe('BAD_VALUE');
  expect(message).toMatch(/"op", key 'a': state "s"/);
  expect(message).toContain(problem);
});

test.each([
  ['an integer -0 is 0', z.tuple([z.int(), z.int32(), z.array(z.int())]), [-0, -0, [-0]], [0, 0, [0]]],
  ['an undefined field is absent', z.object({ a: z.int().optional() }), { a: undefined }, {}],
  [
    'a rule sees no gap added after it',
    z.object({
      a: z
        .string()
        .nullable()
        .refine((a) => a !== undefined)
        .optional(),
    }),
    {},
    {},
  ],
  ['the deepest type', nest(39, z.array, z.int32()), nest(39, (inner) => [inner], 1), nest(39, (inner) => [inner], 1)],
])('%s', async (_, schema, value, expected) => {
  const at = scratch();
  await store(schema, value, { savepoint: at('sp') });
  expect((await rowsOf(at('sp'), 's'))[0].value).toStrictEqual(expected);
});

test('field names that SQL cannot tell apart get a number there, and nowhere else', async () => {
  const at = scratch();
  const value = { id: 1, ID: 2, ID_1: 3, '': 4, 'a\0b': 5 };
  const schema = z.object(Object.fromEntries(Object.keys(value).map((name) => [name, z.int32()])));
  await store(schema, value, { savepoint: at('sp') });
  expect((await rowsOf(at('sp'), 's'))[0].value).toEqual(value);
  expect(await queryOnce(at('sp'), 'SELECT value.* FROM s')).toEqual([{ id: 1, ID_2: 2, ID_1: 3, _1: 4, a_b: 5 }]);
});

test('SQL finds and reads text with half a surrogate pair, in a JSON column too', async () => {
  const at = scratch();
  const text = 'a\ud83d \\ud83d';
  await store(z.unknown(), { text }, { savepoint: at('sp') });
  const sql = "SELECT value->>'text' AS text FROM s WHERE (value->>'text') = ?";
  expect(await queryOnce(at('sp'), sql, [text])).toEqual([{ text }]);
});
