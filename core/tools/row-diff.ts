import { isDeepStrictEqual } from 'node:util';
import { columnCodec } from '../columns/codec.ts';
import type { Batch } from '../columns/column.ts';
import { type Equality, equality } from '../columns/equality.ts';
import { selectRows } from '../columns/select.ts';
import { identityOf, type TableShape } from '../savepoint/state-tables.ts';
import { evolve } from '../schema/evolve.ts';
import { sameType } from '../schema/types.ts';
import { type Leaf, leavesOf } from './leaves.ts';
import { keysOf, Numbering } from './row-keys.ts';

type Values = Readonly<Record<string, unknown>>;

export interface Counts {
  added: number;
  removed: number;
  changed: number;
}

export interface RowChange {
  readonly change: keyof Counts;
  /** The columns that name the row, such as `key` and `map_key`. */
  readonly row: Values;
  /** By field. Of a changed row, only the fields that differ. */
  readonly before?: Values;
  readonly after?: Values;
}

export interface RowDifferences {
  /** A key has changed if both sides have it and any of its rows differs. */
  readonly keys: Counts;
  readonly rows: Counts;
  /** For each field, in how many rows it has changed. One that only one side has is not compared. */
  readonly fields: Record<string, number>;
  readonly samples: RowChange[];
}

// What is known of each key.
const IS_BEFORE = 1;
const IS_AFTER = 2;
const DIFFERS = 4;

const contentOf = (table: TableShape) =>
  leavesOf(table.fields.filter(({ name }) => ['window_end', 'value', 'last_access'].includes(name)));

/** Pairs the rows of two versions of a table, and counts how they differ. */
export class RowDiff {
  readonly found: RowDifferences = {
    keys: { added: 0, removed: 0, changed: 0 },
    rows: { added: 0, removed: 0, changed: 0 },
    fields: {},
    samples: [],
  };
  private readonly shared: (readonly [before: Leaf, after: Leaf])[];

  constructor(
    private readonly before: TableShape,
    private readonly after: TableShape,
    private readonly limit: number,
  ) {
    const later = contentOf(after);
    this.shared = contentOf(before).flatMap((leaf) =>
      later.filter(({ name }) => name === leaf.name).map((other) => [leaf, other] as const),
    );
  }

  /** Each key's rows must all come in one call. */
  compare(a: Batch, b: Batch): void {
    const { rows, keys } = this.found;
    const numbered = (width?: number) => {
      const numbering = new Numbering(a.length + b.length);
      const numbersOf = (batch: Batch, table: TableShape) =>
        numbering.of(keysOf(batch, identityOf(table).slice(0, width)));
      return { a: numbersOf(a, this.before), b: numbersOf(b, this.after), count: numbering.count };
    };
    const entries = numbered();
    const owners = identityOf(this.before).length === 1 ? entries : numbered(1);
    const [known, partnerOf] = [new Uint8Array(owners.count), new Int32Array(entries.count).fill(-1)];
    for (let row = 0; row < a.length; row++) {
      partnerOf[entries.a[row]!] = row;
      known[owners.a[row]!] = IS_BEFORE;
    }
    const partners = new Int32Array(b.length);
    for (let row = 0; row < b.length; row++) partners[row] = partnerOf[entries.b[row]!]!;
    const { isChanged, tests } = this.compareFields(a, b, partners);

    const isPaired = new Uint8Array(a.length);
    for (let row = 0; row < b.length; row++) {
      const partner = partners[row]!;
      const differs = partner < 0 || isChanged[row] === 1;
      known[owners.b[row]!]! |= differs ? IS_AFTER | DIFFERS : IS_AFTER;
      if (partner >= 0) isPaired[partner] = 1;
      if (!differs) continue;
      if (partner < 0) {
        if (rows.added++ < this.limit) this.sample({ change: 'added', ...this.show('after', b, row) });
      } else if (rows.changed++ < this.limit) {
        const pairs = this.shared.filter((_, index) => !tests[index]!(partner, row));
        const [before, after] = [pairs.map(([leaf]) => leaf), pairs.map(([, leaf]) => leaf)];
        this.sample({
          change: 'changed',
          ...this.show('before', a, partner, before),
          ...this.show('after', b, row, after),
        });
      }
    }
    for (let row = 0; row < a.length; row++) {
      if (isPaired[row] === 1) continue;
      known[owners.a[row]!]! |= DIFFERS;
      if (rows.removed++ < this.limit) this.sample({ change: 'removed', ...this.show('before', a, row) });
    }
    for (let key = 0; key < known.length; key++) {
      if ((known[key]! & IS_BEFORE) === 0) keys.added++;
      else if ((known[key]! & IS_AFTER) === 0) keys.removed++;
      else if ((known[key]! & DIFFERS) !== 0) keys.changed++;
    }
  }

  private compareFields(a: Batch, b: Batch, partners: Int32Array) {
    const isChanged = new Uint8Array(b.length);
    const tests = this.shared.map(([before, after]) => {
      const isEqual = leafEquality(before, a, after, b);
      let count = 0;
      for (let row = 0; row < partners.length; row++) {
        if (partners[row]! < 0 || isEqual(partners[row]!, row)) continue;
        isChanged[row] = 1;
        count++;
      }
      if (count > 0) this.found.fields[after.name] = (this.found.fields[after.name] ?? 0) + count;
      return isEqual;
    });
    return { isChanged, tests };
  }

  /** Each kind of change gets its share of the samples. */
  private sample(change: RowChange): void {
    const { samples } = this.found;
    if (samples.push(change) <= this.limit) return;
    const countOf = (kind: string) => samples.filter((each) => each.change === kind).length;
    const [commonest] = Object.keys(this.found.rows).sort((x, y) => countOf(y) - countOf(x));
    samples.splice(
      samples.findLastIndex((each) => each.change === commonest),
      1,
    );
  }

  private show(side: 'before' | 'after', batch: Batch, row: number, leaves = contentOf(this[side])) {
    const one = selectRows(batch, this[side].columns, Int32Array.of(row));
    const valuesOf = (parts: readonly Leaf[]) =>
      Object.fromEntries(parts.map(({ name, type, of }) => [name, columnCodec(type).decode(of(one))[0]]));
    const identity = identityOf(this[side]).map((field) => ({ ...field, of: () => one.columns[field.name]! }));
    return { row: valuesOf(identity), [side]: valuesOf(leaves) };
  }
}

/** A field that has only been widened is unchanged. */
function leafEquality(before: Leaf, a: Batch, after: Leaf, b: Batch): Equality {
  if (sameType(before.type, after.type)) return equality(columnCodec(after.type).columnType, before.of(a), after.of(b));
  const { convert, problems } = evolve(before.type, after.type);
  const [old, now] = [columnCodec(before.type).decode(before.of(a)), columnCodec(after.type).decode(after.of(b))];
  return (rowA, rowB) => isDeepStrictEqual(problems.length > 0 ? old[rowA] : convert(old[rowA]), now[rowB]);
}
