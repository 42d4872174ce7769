import { withScale } from './decimal.ts';
import { mapValues } from './json.ts';
import {
  baseOf,
  childrenOf,
  describeType,
  mayBeAbsent,
  mayBeNull,
  type ObjectType,
  type Type,
  tagsOf,
  type UnionType,
} from './types.ts';

type Convert = (value: never) => unknown;

/** How values of a saved type become values of a declared one. It is possible when there are no problems. */
export interface Evolution {
  readonly convert: (saved: unknown) => unknown;
  readonly problems: readonly string[];
}

const keep: Convert = (value) => value;

/** For each saved kind, the kinds that hold all its values. */
const WIDENINGS: Partial<Record<Type['kind'], Partial<Record<Type['kind'], Convert>>>> = {
  int32: { int53: keep, float64: keep, int64: BigInt },
  uint32: { int53: keep, float64: keep, int64: BigInt, uint64: BigInt },
  int53: { float64: keep, int64: BigInt },
};

/** Allows new optional, nullable or defaulted fields, new members and variants, reordering and widening. */
export function evolve(saved: Type, declared: Type): Evolution {
  const problems: string[] = [];
  const convert = new Comparison(problems).compare(saved, declared, '');
  return { convert: convert as Evolution['convert'], problems };
}

class Comparison {
  constructor(private readonly problems: string[]) {}

  compare(saved: Type, declared: Type, path: string): Convert {
    const convert =
      this.byKind(saved, declared, path) ??
      this.report(path, `was saved as ${describeType(saved)}, but is declared as ${describeType(declared)}`);
    const { codec } = declared;
    return codec ? (value) => codec.decode(convert(value)) : convert;
  }

  private report(path: string, problem: string): Convert {
    this.problems.push(`${path === '' ? 'the value' : `field "${path.replace(/^\./, '')}"`} ${problem}`);
    return keep;
  }

  private byKind(saved: Type, declared: Type, path: string): Convert | undefined {
    if (declared.kind === 'json') return keep;
    if (declared.kind === 'maybe') {
      if ((mayBeAbsent(saved) && !declared.optional) || (mayBeNull(saved) && !declared.nullable)) return undefined;
      const inner = this.compare(saved.kind === 'maybe' ? saved.inner : saved, declared.inner, path);
      return (value) => (value == null ? value : inner(value));
    }
    if (saved.kind === 'enum') {
      if (declared.kind !== 'enum') return this.byKind(baseOf(saved), declared, path);
      return saved.members.every((member) => declared.members.includes(member)) ? keep : undefined;
    }
    if (saved.kind === 'decimal' && declared.kind === 'decimal') {
      const fits =
        declared.scale >= saved.scale && declared.precision - declared.scale >= saved.precision - saved.scale;
      return fits ? (text: string) => withScale(text, declared.scale) : undefined;
    }
    if (saved.kind === 'object' && declared.kind === 'object') return this.object(saved, declared, path);
    if (saved.kind === 'union' && declared.kind === 'union') return this.union(saved, declared, path);
    if (saved.kind !== declared.kind) return WIDENINGS[saved.kind]?.[declared.kind];
    return this.container(saved, declared, path);
  }

  private container(saved: Type, declared: Type, path: string): Convert | undefined {
    const [before, after] = [childrenOf(saved), childrenOf(declared)];
    if (before.length !== after.length) return undefined;
    const step = (index: number) =>
      saved.kind === 'tuple' ? `[${index}]` : index < before.length - 1 ? '[key]' : '[]';
    const parts = before.map((part, index) => this.compare(part, after[index]!, path + step(index)));
    const convertItems = (items: never[]) => items.map((item, index) => parts[index]!(item));
    switch (saved.kind) {
      case 'tuple':
        return convertItems;
      case 'array':
        return (elements: never[]) => elements.map((element) => parts[0]!(element));
      case 'set':
        return (members: Set<never>) => new Set(Array.from(members, (member) => parts[0]!(member)));
      case 'record':
        return (record: Record<string, never>) => mapValues(record, (value) => parts[1]!(value));
      case 'map':
        return (map: Map<never, never>) => new Map(Array.from(map, convertItems) as [unknown, unknown][]);
      default:
        return keep;
    }
  }

  private object(saved: ObjectType, declared: ObjectType, path: string): Convert {
    for (const { name } of saved.fields) {
      if (!declared.fields.some((field) => field.name === name)) this.report(`${path}.${name}`, 'would be lost');
    }
    const fields = declared.fields.map(({ name, type, fallback }): [string, Convert] => {
      const before = saved.fields.find((field) => field.name === name)?.type;
      const at = `${path}.${name}`;
      if (before === undefined) {
        if (fallback) return [name, fallback];
        if (mayBeAbsent(type) || mayBeNull(type)) return [name, () => (mayBeAbsent(type) ? undefined : null)];
        return [name, this.report(at, 'is new, and is neither optional nor has a default')];
      }
      if (!fallback || mayBeAbsent(type) || before.kind !== 'maybe' || !before.optional) {
        return [name, this.compare(before, type, at)];
      }
      const convert = this.compare(before.nullable ? { ...before, optional: false } : before.inner, type, at);
      return [name, (value) => (value === undefined ? fallback() : convert(value))];
    });
    return (object: Record<string, never>) => {
      const result: Record<string, unknown> = {};
      for (const [name, convert] of fields) {
        const value = convert((Object.hasOwn(object, name) ? object[name] : undefined) as never);
        if (value !== undefined) result[name] = value;
      }
      return result;
    };
  }

  private union(saved: UnionType, declared: UnionType, path: string): Convert | undefined {
    if (saved.discriminator !== declared.discriminator) return undefined;
    const byTag = new Map<unknown, Convert>();
    for (const variant of saved.variants) {
      const tags = tagsOf(saved, variant);
      const match = declared.variants.find((candidate) => tagsOf(declared, candidate).includes(tags[0]!));
      const convert = match
        ? this.compare(variant, match, path)
        : this.report(path, `would lose variant ${JSON.stringify(tags[0])}`);
      for (const tag of tags) byTag.set(tag, convert);
    }
    return (value: Record<string, never>) => byTag.get(value[saved.discriminator])!(value as never);
  }
}
