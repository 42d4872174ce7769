// Random schemas, each with its own random values. A shape is { name, schema, values, inSql }, where inSql says what
// a query gives for a value. It is written from the documented rules, and shares no code with the product.
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { bytes, decimal, z } from '../../index.ts';

/** FUZZ_RUNS and FUZZ_SEED turn the quick, fixed run into a long hunt. */
export function runs(numRuns) {
  const { FUZZ_RUNS, FUZZ_SEED } = process.env;
  return { numRuns: Number(FUZZ_RUNS ?? numRuns), seed: Number(FUZZ_SEED ?? 1), endOnFailure: true };
}

const FEW = { maxLength: 3 };
const isAlike = (a, b) => isDeepStrictEqual(a, b) || (a instanceof Box && b instanceof Box && a.content === b.content);
const same = (value) => value;
const shape = (name, schema, values, inSql = same) => ({
  name,
  schema,
  values,
  inSql,
  [fc.toStringMethod]: () => name,
});
const mapObject = (object, convert) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(value, key)]));
const distinct = (values, selector = same) => fc.uniqueArray(values, { ...FEW, selector, comparator: isAlike });
const plain = (object) => ({ ...object });

const texts = fc.oneof(
  fc.string(),
  fc.string({ unit: 'binary', maxLength: 20 }),
  fc.string({ unit: fc.constantFrom('\ud83d', '\ude00', '\ufdd0', '\ufeff', 'd800', '\0', '"', '\\', 'é') }),
  fc.constantFrom('__proto__', 'constructor', '$date', 'twelve bytes', 'thirteen bytes', 'long '.repeat(30)),
);
const floats = fc.oneof(fc.double({ noNaN: true, noDefaultInfinity: true }), fc.constantFrom(-0, 0.1, 1e21));
const dates = fc.oneof(fc.date({ noInvalidDate: true }), fc.constantFrom(new Date(-8.64e15), new Date(8.64e15)));
const byteRuns = fc.uint8Array({ maxLength: 20 });

function decimals(precision, scale) {
  const most = 10n ** BigInt(precision) - 1n;
  const spell = (units) => {
    const [size, one] = [units < 0n ? -units : units, 10n ** BigInt(scale)];
    return `${units < 0n ? '-' : ''}${size / one}${scale ? `.${String(one + (size % one)).slice(1)}` : ''}`;
  };
  const values = fc.bigInt(-most, most).map(spell);
  return shape(`decimal(${precision}, ${scale})`, decimal(precision, scale), values);
}

const choice = (...members) => shape(`literal(${members})`, z.literal(members), fc.constantFrom(...members));

const scalars = fc.constantFrom(
  shape('string', z.string(), texts),
  shape('boolean', z.boolean(), fc.boolean()),
  shape('int32', z.int32(), fc.integer()),
  shape('uint32', z.uint32(), fc.integer({ min: 0, max: 2 ** 32 - 1 })),
  shape('int', z.int(), fc.maxSafeInteger(), BigInt),
  shape('bigint', z.bigint(), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
  shape('uint64', z.uint64(), fc.bigInt(0n, 2n ** 64n - 1n)),
  shape('date', z.date(), dates),
  shape('bytes', bytes(), byteRuns),
  shape('enum', z.enum(['red', '', 'grün']), fc.constantFrom('red', '', 'grün')),
  choice(0, -7),
  choice(0.5, 2 ** 40),
  choice(true),
  decimals(4, 2),
  decimals(9, 0),
  decimals(18, 6),
  decimals(38, 10),
);

function tagged(value) {
  if (value === undefined) return { $undefined: true };
  if (typeof value === 'bigint') return { $bigint: `${value}` };
  if (Object.is(value, -0)) return { $number: '-0' };
  if (Number.isNaN(value) || value === Infinity) return { $number: `${value}` };
  if (value instanceof Date) return { $date: value.toJSON() };
  if (value instanceof Uint8Array) return { $bytes: btoa(String.fromCharCode(...value)) };
  if (value instanceof Set) return { $set: [...value].map(tagged) };
  if (value instanceof Map) return { $map: [...value].map(tagged) };
  if (Array.isArray(value)) return value.map(tagged);
  if (value === null || typeof value !== 'object') return value;
  return `${Object.keys(value)}` === '$date' ? { $object: mapObject(value, tagged) } : mapObject(value, tagged);
}

const freeForm = (name, schema, values) =>
  shape(name, schema, values, (value) => (value === undefined ? null : tagged(value)));

const { anything, tree } = fc.letrec((tie) => ({
  anything: fc.oneof(
    { maxDepth: 2 },
    fc.oneof(texts, floats, dates, byteRuns, fc.bigInt(), fc.constantFrom(null, true, Number.NaN, Infinity)),
    fc.array(fc.option(tie('anything'), { nil: undefined }), FEW),
    fc.dictionary(texts, tie('anything'), { maxKeys: 3 }).map(plain),
    fc.array(texts, FEW).map((members) => new Set(members)),
    fc.array(fc.tuple(fc.integer(), tie('anything')), FEW).map((entries) => new Map(entries)),
  ),
  tree: fc
    .record({ at: dates, children: fc.oneof({ maxDepth: 3 }, fc.constant([]), fc.array(tie('tree'), FEW)) })
    .map(plain),
}));

const Tree = z.object({
  at: z.date(),
  get children() {
    return z.array(Tree);
  },
});

class Box {
  constructor(readonly content) {}
}

const boxed = (inner) =>
  shape(
    `codec(${inner.name})`,
    z.codec(inner.schema, z.instanceof(Box), { decode: (content) => new Box(content), encode: (box) => box.content }),
    inner.values.map((content) => new Box(content)),
    (box) => inner.inSql(box.content),
  );

const others = fc.constantFrom(
  shape('number', z.number(), floats),
  freeForm('unknown', z.unknown(), anything),
  freeForm('tree', Tree, tree),
  freeForm('string | int', z.union([z.string(), z.int()]), fc.oneof(texts, fc.integer())),
);

function maybe(inner, method) {
  const gaps = { optional: [undefined], nullable: [null], nullish: [undefined, null] }[method];
  const values = fc.oneof(inner.values, inner.values, fc.constantFrom(...gaps));
  const inSql = (value) => (value == null ? null : inner.inSql(value));
  return shape(`${inner.name}.${method}()`, inner.schema[method](), values, inSql);
}

const withoutUndefined = (object) =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
const own = (object, name) => (Object.hasOwn(object, name) ? object[name] : undefined);

function object(fields) {
  return shape(
    JSON.stringify(mapObject(fields, (field) => field.name)).replace(/[\\"]/g, ''),
    z.object(mapObject(fields, (field) => field.schema)),
    fc.record(mapObject(fields, (field) => field.values)).map(withoutUndefined),
    (value) => mapObject(fields, (field, name) => field.inSql(own(value, name))),
  );
}

function tuple(items) {
  const schema = z.tuple(items.map((item) => item.schema));
  const inSql = (value) => Object.fromEntries(items.map((item, at) => [`f${at}`, item.inSql(value[at])]));
  return shape(`[${items.map((item) => item.name)}]`, schema, fc.tuple(...items.map((item) => item.values)), inSql);
}

/** Both variants have a field `x`. Its types differ, because only the second is a pair. */
function union(first, second, tags) {
  const [x, other] = [array(first), tuple([second, choice(true)])];
  const variants = [object({ tag: choice(tags[0]), x }), object({ x: other, tag: choice(tags[1]), y: first })];
  const schemas = variants.map((variant) => variant.schema);
  const clash = `x_${tags[1]}`;
  return shape(
    `union(${variants.map((variant) => variant.name)})`,
    z.discriminatedUnion('tag', schemas),
    fc.oneof(...variants.map((variant) => variant.values)),
    (value) =>
      value.tag === tags[0]
        ? { tag: value.tag, x: x.inSql(value.x), [clash]: null, y: null }
        : { tag: value.tag, x: null, [clash]: other.inSql(value.x), y: first.inSql(own(value, 'y')) },
  );
}

function array({ name, schema, values, inSql }) {
  return shape(`array(${name})`, z.array(schema), fc.array(values, FEW), (list) => list.map((each) => inSql(each)));
}

function set(element) {
  const { inSql } = array(element);
  const sets = distinct(element.values).map((members) => new Set(members));
  return shape(`set(${element.name})`, z.set(element.schema), sets, (members) => inSql([...members]));
}

function record({ name, schema, values, inSql }) {
  const records = fc.dictionary(texts, values, { maxKeys: 3 }).map(plain);
  const asMap = (entries) => new Map(Object.entries(mapObject(entries, (value) => inSql(value))));
  return shape(`record(${name})`, z.record(z.string(), schema), records, asMap);
}

function map(key, value) {
  const maps = distinct(fc.tuple(key.values, value.values), ([key]) => key).map((entries) => new Map(entries));
  const inSql = (entries) => {
    const pairs = [...entries].map((entry) => [key.inSql(entry[0]), value.inSql(entry[1])]);
    return /date|bytes/.test(key.name) ? pairs.map(([key, value]) => ({ key, value })) : new Map(pairs);
  };
  return shape(`map(${key.name}, ${value.name})`, z.map(key.schema, value.schema), maps, inSql);
}

const NAMES = ['a', 'b', 'value', 'key', '0', 'two words', 'a.b', 'constructor', 'toString', '名前', '"\'`\\\n*/'];
const objectsOf = (parts) => fc.dictionary(fc.constantFrom(...NAMES), parts, { maxKeys: 3 }).map(object);
const maybesOf = (parts) =>
  fc.tuple(parts, fc.constantFrom('optional', 'nullable', 'nullish')).map((pair) => maybe(...pair));
const isFixed = ({ name }) => !/^(unknown|tree|string \|)|\(\)$/.test(name);

/** Shapes of what state can hold. */
export const valueShapes = fc.letrec((tie) => {
  const part = tie('shape');
  const fixed = part.filter(isFixed);
  const tags = fc.constantFrom(['a', 'b'], [1, 0], [true, false]);
  return {
    shape: fc.oneof(
      { maxDepth: 3, withCrossShrink: true },
      { arbitrary: fc.oneof(scalars, scalars, others), weight: 4 },
      { arbitrary: objectsOf(part), weight: 2 },
      { arbitrary: maybesOf(fixed), weight: 2 },
      fc.array(fixed, FEW).map(tuple),
      part.map(array),
      part.map(set),
      part.map(record),
      part.filter(({ name }) => !name.endsWith('()')).map(boxed),
      fc.tuple(fc.oneof(scalars, scalars.map(boxed)), part).map((pair) => map(...pair)),
      fc.tuple(part, fixed, tags).map((parts) => union(...parts)),
    ),
  };
}).shape;

const keyScalars = fc.oneof(
  { arbitrary: scalars, weight: 9 },
  fc.constant(
    shape(
      'number',
      z.number(),
      floats.map((number) => number + 0),
    ),
  ),
);

/** Shapes of what can be a key. */
export const keyShapes = fc.letrec((tie) => ({
  shape: fc.oneof(
    { maxDepth: 2 },
    { arbitrary: keyScalars, weight: 3 },
    objectsOf(fc.oneof(tie('shape'), maybesOf(keyScalars))),
    fc.array(tie('shape'), FEW).map(tuple),
  ),
})).shape;

/** Records that have no schema. They share a few names, so their shapes recur and nearly match. */
export const anyRecords = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(texts, fc.integer(), fc.double(), fc.bigInt(), fc.constantFrom(true, false, null, undefined)),
    fc.oneof(fc.date({ noInvalidDate: true }), fc.uint8Array(), fc.float64Array(), fc.uint8Array().map(Buffer.from)),
    {
      arbitrary: fc.array(fc.tuple(fc.constantFrom(...NAMES, '__proto__'), tie('value')), FEW).map(Object.fromEntries),
      weight: 4,
    },
    fc.array(tie('value'), FEW),
    fc.array(tie('value'), FEW).map((members) => new Set(members)),
    fc.array(fc.tuple(tie('value'), tie('value')), FEW).map((entries) => new Map(entries)),
  ),
})).value;
