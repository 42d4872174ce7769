import { bytes, decimal, z } from 'drey';
import { describe, expect, test } from 'vitest';
import { failureOf } from '../../core/scratch.fixture.ts';
import { read } from './records.fixture.ts';

const cell = (text, v, options = {}) =>
  read('a.csv', `k,v\n1,"${text.replaceAll('"', '""')}"\n`, { schema: z.object({ v }), ...options })[0].v;
const member = (json, v) => read('a.ndjson', `{"v":${json}}`, { schema: z.object({ v }) })[0].v;

test.each([
  ['2024-02-29', '2024-02-29T00:00Z'],
  ['0050-01-02 09:30', '0050-01-02T09:30Z'],
  ['2024/01/15 09:30:05', '2024-01-15T09:30:05Z'],
  [' 2024-01-15T09:30:05.123456-03:30 ', '2024-01-15T13:00:05.123Z'],
  ['15/01/2024', '2024-01-15T00:00Z'],
  ['1/15/2024 12:05 AM', '2024-01-15T00:05Z'],
  ['1/15/2024, 1:05:00\u202fPM', '2024-01-15T13:05Z'],
  ['03.02.2024', '2024-02-03T00:00Z'],
  ['3-Feb-2024', '2024-02-03T00:00Z'],
  ['Sept. 3rd, 2024', '2024-09-03T00:00Z'],
  ['August 1st 2024', '2024-08-01T00:00Z'],
  ['Mon, 15 Jan 2024 09:30:00 GMT', '2024-01-15T09:30Z'],
  ['Mon Jan 15 2024 09:30:00 GMT+0100 (Central European Standard Time)', '2024-01-15T08:30Z'],
  ['1705311000000', '2024-01-15T09:30Z'],
])('the date %j is %s', (text, iso) => {
  expect(cell(text, z.date())).toEqual(new Date(iso));
});

test.each([
  ['2023-02-29', 'which is not a date'],
  ['2024-13-01', 'which is not a date'],
  ['2024-01-15 24:00', 'which is not a date'],
  ['2024-01-15 13:00 AM', 'which is not a date'],
  ['2024-01-15 09:30 EST', 'which is not a date'],
  ['3 marraskuu 2024', 'which is not a date'],
  ['03/02/2024', 'could have its day or its month first'],
  ['1/15/24', 'has no year of four digits'],
  ['1705311000', 'could be a time in seconds'],
  ['1705311000000000', 'could be a time in seconds'],
  ['20240115093000', 'could be a time in seconds'],
])('the date %j is refused', (text, problem) => {
  expect(() => cell(text, z.date())).toThrow(problem);
});

test('dateOrder settles an ambiguous date, and refuses one in the other order', () => {
  expect(cell('03/02/2024', z.date(), { dateOrder: 'day-first' })).toEqual(new Date('2024-02-03'));
  expect(cell('03/02/2024', z.date(), { dateOrder: 'month-first' })).toEqual(new Date('2024-03-02'));
  expect(() => cell('15/01/2024', z.date(), { dateOrder: 'month-first' })).toThrow('which is not a date');
});

test.each([
  ['1 234,5', 1234.5],
  ["1'234.5", 1234.5],
  ['1.5E+03', 1500],
  ['+.5', 0.5],
  ['−0.25', -0.25],
  ['(0.25)', -0.25],
  ['0.25-', -0.25],
  ['１２．５', 12.5],
])('the number %j is %d', (text, number) => {
  expect(cell(text, z.number())).toBe(number);
});

test.each(['', '10²', '0x10', '$5', '5%', '1,2,3', '(-1)', '#DIV/0!'])('%j is no number', (text) => {
  expect(() => cell(text, z.number())).toThrow('which is not a number');
});

test.each([
  ['YES', z.boolean(), true],
  ['#N/A', z.number().optional(), undefined],
  ['', z.number().nullable(), null],
  ['', z.int().default(3), 3],
  ['NA', z.string().optional(), 'NA'],
  ['None', z.enum(['none', 'some']).optional(), 'none'],
  ['9007199254740993', z.int64(), 9007199254740993n],
  ['12.5', decimal(5, 2), '12.50'],
  ['AQI=', bytes(), Uint8Array.of(1, 2)],
  ['["2024-01-15"]', z.array(z.date()), [new Date('2024-01-15')]],
])('the cell %j becomes what its schema names', (text, schema, value) => {
  expect(cell(text, schema)).toEqual(value);
});

test.each([
  ['"12.5"', z.number(), 12.5],
  ['"true"', z.boolean(), true],
  ['""', z.date().optional(), undefined],
  ['null', z.string().optional(), undefined],
  ['null', z.string().nullish(), null],
  ['""', z.string().nullable(), ''],
  ['9007199254740993', z.unknown(), 9007199254740993n],
  ['0.12345678901234567891', decimal(20, 20), '0.12345678901234567891'],
  ['1705311000000', z.date(), new Date('2024-01-15T09:30Z')],
  ['{"1":[2]}', z.map(z.int32(), z.set(z.int64())), new Map([[1, new Set([2n])]])],
  ['{"Order ID":1}', z.object({ orderId: z.int() }), { orderId: 1 }],
])('the JSON %s becomes what its schema names', (json, schema, value) => {
  expect(member(json, schema)).toEqual(value);
});

test.each([
  ['9007199254740993', z.int()],
  ['1.5', z.int64()],
  ['1.234', decimal(5, 2)],
  ['"1,234"', decimal(9, 3)],
])('the JSON %s is refused, not rounded or guessed at', (json, schema) => {
  expect(() => member(json, schema)).toThrow('line 1: field "v"');
});

describe.each([
  ['a cell', cell],
  ['a JSON string', (text, schema) => member(JSON.stringify(text), schema)],
])('%s', (_, value) => {
  const Word = z.enum(['in transit', 'café', 'A', 'Mb', 'MB', 'none']);

  test.each([
    [' In\u00a0 Transit ', 'in transit'],
    ['cafe\u0301', 'café'],
    ['ａ', 'A'],
    [' MB', 'MB'],
    ['None', 'none'],
    ['', undefined],
    ['n/a', undefined],
  ])('%j is the enum member %j', (text, word) => {
    expect(value(text, Word.optional())).toBe(word);
  });

  test.each(['mb', 'A-'])('%j is taken for no member', (text) => {
    expect(() => value(text, Word)).toThrow(`field "v" is '${text}'`);
  });

  test('may spell a literal that is a number', () => {
    expect(value('2', z.literal([1, 2]))).toBe(2);
  });

  test('keeps NA where the schema takes any text', () => {
    expect(value('NA', z.union([z.string(), z.number()]).optional())).toBe('NA');
  });
});

test('the tag of a union is found in JSON as any other field is', () => {
  const Event = z.discriminatedUnion('eventType', [
    z.strictObject({ eventType: z.literal('click'), value: z.int() }),
    z.strictObject({ eventType: z.literal('search'), value: z.string() }),
  ]);
  expect(member('{"event_type":"CLICK","value":"7"}', Event)).toEqual({ eventType: 'click', value: 7 });
  expect(() => member('{"eventType":"swipe"}', Event)).toThrow(`field "v.eventType" is 'swipe'`);
});

test('1 and 0 in JSON are booleans, and no other number is', () => {
  expect(member('[1,0]', z.array(z.boolean()))).toEqual([true, false]);
  expect(() => member('2', z.boolean())).toThrow('field "v" is 2');
});

test('a line of NDJSON may end in a comma', () => {
  expect(read('a.ndjson', '{"n":1},\n{"n":2}\n')).toEqual([{ n: 1 }, { n: 2 }]);
});

test.each([
  ['```json\n{}\n```', 'code fence'],
  ['// exported today\n{}', 'no comments'],
  ["{'n':1}", 'double quotes'],
  ['{"url":"http://a/#b","n":NaN}', 'no NaN'],
  ['{"name":"O\'Neil",}', 'no comma'],
])('%j is refused with its cause', async (text, cause) => {
  for (const name of ['a.json', 'a.ndjson']) expect((await failureOf(() => read(name, text))).hint).toContain(cause);
});
