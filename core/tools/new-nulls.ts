// A snapshot does not say whether a field of a Java object is an int or an Integer, and Flink fails on reading null into
// an int. So a statement or migrator may leave a number or boolean null only if a saved row shows that it can be.
import { DreyError } from '../errors.ts';
import type { StateTable, TableShape } from '../savepoint/state-tables.ts';
import { rowCodec } from '../savepoint/tables.ts';
import { childrenOf, someType, type Type, tagsOf } from '../schema/types.ts';
import type { Row } from './new-rows.ts';
import { chunksOf, type ToolOptions } from './task.ts';

type Visit = (value: unknown) => void;

const isDoubtful = (type: Type) => type.kind === 'maybe' && type.mayBePrimitive === true;
const doubtfulFields = ({ fields }: TableShape) => fields.filter(({ type }) => someType(type, isDoubtful));

export class NewNulls {
  private readonly written = new Set<string>();
  private readonly saved = new Set<string>();
  readonly noteWritten: (row: Row) => void;
  /** For a saved row that is at hand, which may spare `check` its search. */
  readonly noteSaved: (row: Row) => void;

  /** The rows of `witnesses` show what can be null in `table`. */
  constructor(
    private readonly table: TableShape,
    private readonly witnesses: readonly StateTable[],
  ) {
    this.noteWritten = rowVisitor(table, this.written);
    this.noteSaved = rowVisitor(table, this.saved);
  }

  async check(options: ToolOptions): Promise<void> {
    const unproven = () => [...this.written].find((path) => !this.saved.has(path));
    for (const witness of this.witnesses) {
      const [codec, note] = [rowCodec<Row>(doubtfulFields(witness)), rowVisitor(witness, this.saved)];
      for await (const chunk of unproven() ? chunksOf(witness, 'Checking', options) : []) {
        for (const row of codec.decode(chunk.read())) note(row);
        if (!unproven()) return;
      }
    }
    if (!unproven()) return;
    throw new DreyError('BAD_VALUE', `"${this.table.name}" would have NULL in ${unproven()}, which no saved row has.`, {
      hint: 'Give it a value. If the field is a Java primitive, which the savepoint does not say, Flink would fail on it.',
    });
  }
}

const rowVisitor = (table: TableShape, paths: Set<string>) =>
  membersVisitor(doubtfulFields(table).map(({ name, type }) => [name, visitor(type, name, paths)]));

const membersVisitor =
  (members: readonly (readonly [name: string | number, visit: Visit])[]): Visit =>
  (value) => {
    for (const [name, visit] of members) visit((value as Row)[name]);
  };

/** Adds to `paths` where a value has a null that Flink might fail on. */
function visitor(type: Type, path: string, paths: Set<string>): Visit {
  const [visit, counts] = [insideVisitor(type, path, paths), isDoubtful(type)];
  return (value) => {
    if (value != null) visit?.(value);
    else if (counts) paths.add(path);
  };
}

function insideVisitor(type: Type, path: string, paths: Set<string>): Visit | undefined {
  const at = (step: string, inner: Type) => visitor(inner, path + step, paths);
  const [first, second] = childrenOf(type);
  switch (type.kind) {
    case 'maybe':
      return at('', type.inner);
    case 'union': {
      const byTag = new Map(type.variants.flatMap((each) => tagsOf(type, each).map((tag) => [tag, at('', each)])));
      return (value) => byTag.get((value as Row)[type.discriminator] as string)?.(value);
    }
    case 'object':
      return membersVisitor(type.fields.map(({ name, type: own }) => [name, at(`.${name}`, own)]));
    case 'tuple':
      return membersVisitor(type.items.map((own, index) => [index, at(`.f${index}`, own)]));
    case 'array':
    case 'set': {
      const visit = at('[]', first!);
      return (value) => (value as unknown[]).forEach(visit);
    }
    case 'map': {
      const visit = membersVisitor([
        [0, at('[key]', first!)],
        [1, at('[]', second!)],
      ]);
      return (value) => {
        for (const entry of value as Map<unknown, unknown>) visit(entry);
      };
    }
    default:
      return undefined;
  }
}
