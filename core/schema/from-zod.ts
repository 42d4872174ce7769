import { z } from 'zod';
import { DreyError, show } from '../errors.ts';
import {
  type Codec,
  childrenOf,
  type EnumType,
  type Field,
  isFreeForm,
  MAX_TYPE_DEPTH,
  type ObjectType,
  sameType,
  type Type,
  tagsOf,
} from './types.ts';

type Schema = z.core.$ZodType;
type Definition = z.core.$ZodTypes['_zod']['def'];

const JSON_TYPE: Type = { kind: 'json' };
const INTEGER_KINDS = { int32: 'int32', uint32: 'uint32', safeint: 'int53' } as const;
const FORMATS_ENFORCED_BY_TYPE = new Set([...Object.keys(INTEGER_KINDS), 'float64', 'int64', 'uint64']);
const UNSTORABLE = new Set(['function', 'symbol', 'promise', 'file', 'custom', 'transform', 'success']);

/** The stored type of the values that `schema` gives. Refuses a schema that cannot be stored. */
export function typeOf(schema: Schema): Type {
  return new Walk('stored').root(schema);
}

/** The type of the values that `schema` accepts, as far as it shows; the rest is `json`. */
export function inputTypeOf(schema: Schema): Type {
  return new Walk('input').root(schema);
}

function definitionOf(schema: Schema): Definition {
  return (schema as z.core.$ZodTypes)._zod.def;
}

class Walk {
  private readonly ancestors: Schema[] = [];
  private readonly recursive = new Set<Schema>();

  constructor(private readonly side: 'stored' | 'input') {}

  root(schema: Schema): Type {
    if (schema?._zod?.def === undefined) {
      throw new DreyError('INVALID_SCHEMA', `Expected a zod schema, found ${show(schema)}.`, {
        hint: 'Build it with the "z" that drey exports, for example z.object({ count: z.int32() }).',
      });
    }
    return this.visit(schema, '');
  }

  private visit(schema: Schema, path: string): Type {
    if (this.ancestors.includes(schema)) {
      this.recursive.add(schema);
      return JSON_TYPE;
    }
    if (this.ancestors.length >= MAX_TYPE_DEPTH) {
      return this.refuse(path, `nested more than ${MAX_TYPE_DEPTH} deep`, 'Flatten it, or use z.json().');
    }
    this.ancestors.push(schema);
    const type = this.convert(schema, path);
    this.ancestors.pop();
    if (this.recursive.has(schema) || isFreeForm(type)) {
      const takesAnything = ['any', 'unknown'].includes(definitionOf(schema).type) && !definitionOf(schema).checks;
      return { kind: 'json', refine: takesAnything ? undefined : validator(schema) };
    }
    return withRefinements(type, schema);
  }

  private convert(schema: Schema, path: string): Type {
    const def = definitionOf(schema);
    const inner = (child: Schema, step = '') => this.visit(child, path + step);
    const { format } = schema as { format?: string };
    switch (def.type) {
      case 'string': {
        const digits = z.globalRegistry.get(schema)?.decimal as { precision: number; scale: number } | undefined;
        return digits ? { kind: 'decimal', ...digits } : { kind: 'string' };
      }
      case 'template_literal':
        return { kind: 'string', refine: validator(schema) };
      case 'number':
        return { kind: INTEGER_KINDS[format as keyof typeof INTEGER_KINDS] ?? 'float64' };
      case 'bigint':
        return { kind: format === 'uint64' ? 'uint64' : 'int64' };
      case 'boolean':
      case 'date':
        return { kind: def.type };
      case 'enum':
      case 'literal':
        return enumOf([...schema._zod.values!]);
      case 'optional':
        return maybe(inner(def.innerType), { optional: true });
      case 'nullable':
        return maybe(inner(def.innerType), { nullable: true });
      case 'default':
      case 'prefault':
        return this.side === 'input' ? maybe(inner(def.innerType), { optional: true }) : required(inner(def.innerType));
      case 'nonoptional':
        return required(inner(def.innerType));
      case 'readonly':
      case 'catch':
        return inner(def.innerType);
      case 'lazy':
        return inner((schema as z.core.$ZodLazy)._zod.innerType);
      case 'pipe':
        return this.pipe(def, path);
      case 'object':
        return this.object(def, path);
      case 'tuple': {
        const items = def.items.map((item, index) => inner(item, `[${index}]`));
        if (def.rest) inner(def.rest, '[]');
        const varies = def.rest || def.items.some((item) => item._zod.optout === 'optional');
        return varies ? JSON_TYPE : { kind: 'tuple', items };
      }
      case 'array':
        return { kind: 'array', element: inner(def.element, '[]') };
      case 'set':
        return { kind: 'set', element: inner(def.valueType, '[]') };
      case 'map':
        return { kind: 'map', key: inner(def.keyType, '[key]'), value: inner(def.valueType, '[]') };
      case 'record': {
        const [key, value] = [inner(def.keyType, '[key]'), inner(def.valueType, '[]')];
        // An object's keys are text whatever the schema says, so zod is left to judge any other kind.
        if (key.kind === 'string') return { kind: 'record', key, value };
        return { kind: 'record', key: { kind: 'string' }, value, refine: validator(withAnyValues(def)) };
      }
      case 'union':
        return this.union(def, path);
      case 'intersection':
        inner(def.left);
        inner(def.right);
        return JSON_TYPE;
      case 'null':
      case 'undefined':
        return JSON_TYPE;
      default:
        return this.other(schema, path);
    }
  }

  private object(def: z.core.$ZodObjectDef, path: string): Type {
    const fields = Object.entries(def.shape).map(([name, schema]): Field => {
      const at = path === '' ? name : `${path}.${name}`;
      if (name === '__proto__') this.refuse(at, 'a name that JavaScript reserves', 'Rename the field.');
      if (!name.isWellFormed()) this.refuse(at, 'a name with half a surrogate pair in it', 'Rename the field.');
      const fallback = schema._zod.optin !== undefined ? () => z.parse(schema, undefined) : undefined;
      return { name, type: this.visit(schema, at), fallback };
    });
    if (!def.catchall || definitionOf(def.catchall).type === 'never') return { kind: 'object', fields };
    this.visit(def.catchall, `${path}[]`);
    return this.side === 'input' ? { kind: 'object', fields } : JSON_TYPE;
  }

  private union(def: z.core.$ZodUnionDef, path: string): Type {
    const options = def.options.map((option) => this.visit(option, path));
    const type = unionOf(def, options);
    const fields = type.kind === 'union' ? type.variants.flatMap((variant) => variant.fields) : [];
    // Such fields would share one column, which has one codec.
    const clash = fields.find((a) =>
      fields.some((b) => a.name === b.name && sameType(a.type, b.type) && !haveSameCodecs(a.type, b.type)),
    );
    if (!clash) return type;
    const what = `a union whose variants store "${clash.name}" alike but convert it differently`;
    return this.refuse(path, what, 'Use one codec for that field, or rename it in one variant.');
  }

  private pipe(def: z.core.$ZodPipeDef, path: string): Type {
    if (this.side === 'input') return this.visit(def.in, path);
    if (!def.reverseTransform || !isOpaque(def.out)) return this.visit(def.out, path);
    const convert = (transform: unknown) => (value: unknown) =>
      (transform as (value: unknown, payload: object) => unknown)(value, { value, issues: [] });
    const stored = this.visit(def.in, path);
    if (stored.kind === 'maybe') {
      this.refuse(
        path,
        'a codec that may store nothing',
        'Put .optional() or .nullable() on the codec, not inside it.',
      );
    }
    const ownProblem = validator(def.out);
    const encode = (own: unknown) => {
      const problem = ownProblem(own);
      if (problem !== undefined) throw new Error(problem);
      return convert(def.reverseTransform)(own);
    };
    return { ...stored, codec: chain({ origin: def, encode, decode: convert(def.transform) }, stored.codec) };
  }

  private other(schema: Schema, path: string): Type {
    if (schema._zod.bag.Class === Uint8Array) return { kind: 'bytes' };
    if (schema._zod.bag.Class === Buffer && this.side === 'stored') return { kind: 'bytes', codec: BUFFER_CODEC };
    const kind = definitionOf(schema).type;
    if (!UNSTORABLE.has(kind)) return JSON_TYPE;
    if (kind === 'transform') {
      return this.refuse(path, 'a transform, whose result has no known type', 'Name that type with .pipe(schema).');
    }
    const hint = 'Store plain data, or convert it with z.codec(storedSchema, z.instanceof(Class), { encode, decode }).';
    return this.refuse(path, kind === 'custom' ? 'a custom type' : `a ${kind}`, hint);
  }

  private refuse(path: string, what: string, hint: string): Type {
    if (this.side === 'input') return JSON_TYPE;
    const subject = path === '' ? 'it' : `field "${path}"`;
    throw new DreyError('INVALID_SCHEMA', `This schema cannot be stored: ${subject} is ${what}.`, { hint });
  }
}

const BUFFER_CODEC: Codec = {
  origin: Buffer,
  encode: (own) => own,
  decode: (stored) => Buffer.from(stored as Uint8Array),
};

/** A codec whose stored side may be a codec too. */
function chain(outer: Codec, inner: Codec | undefined): Codec {
  if (!inner) return outer;
  return {
    origin: outer.origin,
    encode: (own) => inner.encode(outer.encode(own)),
    decode: (stored) => outer.decode(inner.decode(stored)),
  };
}

function haveSameCodecs(a: Type, b: Type): boolean {
  const others = childrenOf(b);
  return a.codec?.origin === b.codec?.origin && childrenOf(a).every((child, at) => haveSameCodecs(child, others[at]!));
}

function isOpaque(schema: Schema): boolean {
  return definitionOf(schema).type === 'custom' && schema._zod.bag.Class !== Uint8Array;
}

function withAnyValues(def: z.core.$ZodRecordDef): Schema {
  return new z.ZodRecord({ ...def, valueType: z.any(), checks: [] });
}

function maybe(inner: Type, { optional = false, nullable = false }): Type {
  if (isFreeForm(inner) || !(optional || nullable)) return inner;
  if (inner.kind !== 'maybe') return { kind: 'maybe', inner, optional, nullable };
  const { refine } = inner;
  const isAdded = (value: unknown) => (value === undefined && !inner.optional) || (value === null && !inner.nullable);
  return {
    ...inner,
    optional: optional || inner.optional,
    nullable: nullable || inner.nullable,
    refine: refine && ((value) => (isAdded(value) ? undefined : refine(value))),
  };
}

function required(type: Type): Type {
  return type.kind === 'maybe' ? maybe(type.inner, { nullable: type.nullable }) : type;
}

function enumOf(values: readonly unknown[]): Type {
  const members = [...new Set(values)].filter((value) => value != null) as (string | number | boolean)[];
  const kinds = new Set(members.map((member) => typeof member));
  if (kinds.size !== 1 || kinds.has('bigint')) return JSON_TYPE;
  return maybe({ kind: 'enum', members }, { optional: values.includes(undefined), nullable: values.includes(null) });
}

function unionOf(def: z.core.$ZodUnionDef, types: readonly Type[]): Type {
  const kinds = def.options.map((option) => definitionOf(option).type);
  const options = types.filter((_, index) => kinds[index] !== 'null' && kinds[index] !== 'undefined');
  const absence = { optional: kinds.includes('undefined'), nullable: kinds.includes('null') };
  if (options.length > 1 && options.some((option) => option.codec)) return JSON_TYPE;
  const { discriminator } = def as Partial<z.core.$ZodDiscriminatedUnionDef>;
  if (discriminator !== undefined && options.every((option): option is ObjectType => option.kind === 'object')) {
    const union = { kind: 'union', discriminator, variants: options } as const;
    const tags = options.map((variant) => tagsOf(union, variant));
    return tags.every((some) => some.length > 0) && enumOf(tags.flat()).kind === 'enum' ? union : JSON_TYPE;
  }
  if (options.length === 1) return maybe(options[0]!, absence);
  if (!options.every((option): option is EnumType => option.kind === 'enum')) return JSON_TYPE;
  return maybe(enumOf(options.flatMap((option) => option.members)), absence);
}

/** Adds the schema's own rules, such as `min`, `email` or `refine`. Those that rewrite a value are left out. */
function withRefinements(type: Type, schema: Schema): Type {
  // A schema such as z.email() is a rule itself. So is z.instanceof(), which the stored type already enforces.
  const isRule = schema._zod.traits.has('$ZodCheck') && definitionOf(schema).type !== 'custom';
  const all = [...(isRule ? [schema as unknown as z.core.$ZodCheck] : []), ...(definitionOf(schema).checks ?? [])];
  const checks = all.filter(
    ({ _zod: { def } }) =>
      def.check !== 'overwrite' && !FORMATS_ENFORCED_BY_TYPE.has((def as { format?: string }).format!),
  );
  if (checks.length === 0) return type;
  const problemOf = validator(z.any().check(...(checks as z.core.$ZodCheck<unknown>[])));
  const { codec, refine: earlier } = type;
  // `refine` is given the stored value, while a rule on a codec speaks of the job's own.
  const refine = codec ? (stored: unknown) => problemOf(codec.decode(stored)) : problemOf;
  return { ...type, refine: earlier ? (value) => earlier(value) ?? refine(value) : refine };
}

function validator(schema: Schema): (value: unknown) => string | undefined {
  let fast: Schema | undefined; // compiled on first use, as most schemas are only planned with
  return (value) => {
    fast ??= z.compile(schema as z.ZodType);
    const issue = z.safeParse(fast, value).error?.issues[0];
    return issue && describeIssue(issue);
  };
}

function describeIssue({ path, message }: z.core.$ZodIssue): string {
  return path.length === 0 ? message : `${z.core.toDotPath(path)}: ${message}`;
}
