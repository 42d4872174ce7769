// How values become those of one of the new job's serializers.
import { messageOf } from '../../../core/errors.ts';
import { type Migration, planMigration } from '../../../core/savepoint/migration.ts';
import { completer } from '../../../core/schema/complete.ts';
import type { Field, ObjectType, Type } from '../../../core/schema/types.ts';
import { JavaOutput } from '../java/output.ts';
import type { Serializer } from '../serializers/serializer.ts';
import type { Snapshot } from '../serializers/snapshot.ts';

/** From a saved value, as `rows()` gives it, to the new one or `DROP`. */
// biome-ignore lint/suspicious/noExplicitAny: only the savepoint knows the type
export type FlinkMigrator = (saved: any) => unknown;

export interface Side {
  readonly type: Type;
  readonly snapshot: Snapshot;
}

/** Flink fails on a null for a primitive field, and a snapshot does not tell `int` from `Integer`. */
const ZEROS = new Map<string, unknown>(
  Object.entries({ Boolean: false, Byte: 0, Short: 0, Char: '\0', Int: 0, Long: 0n, Float: 0, Double: 0 }),
);

/** `onValue` hears each result that fits the new type. */
export function planValues(
  saved: Side,
  wanted: Side,
  serializer: Serializer,
  migrate?: FlinkMigrator,
  onValue?: (value: unknown) => void,
): Migration {
  // A migrator that leaves out a field which the saved values have has most likely forgotten it.
  const required = new Set(migrate ? pojosIn(saved.snapshot).flatMap(({ fieldNames }) => fieldNames!) : []);
  const type = withFallbacks(wanted.type, pojosIn(wanted.snapshot), required);
  const complete = completer(type);
  const stages = migrate ? [{ type: saved.type, migrate: (value: unknown) => complete(migrate(value)) }] : [];
  return planMigration(saved.type, { ...type, refine: trialWrite(serializer, onValue) }, stages, { narrowing: true });
}

/** Java's types are narrower than drey's, as `short` is. A null is for the type to judge. */
function trialWrite(
  serializer: Serializer,
  onValue?: (value: unknown) => void,
): (value: unknown) => string | undefined {
  const out = new JavaOutput();
  return (value) => {
    try {
      out.at = 0;
      if (value !== null) serializer.write(value, out);
      onValue?.(value);
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  };
}

function pojosIn(snapshot: Snapshot): Snapshot[] {
  const { kind, nested, registered = [], seen = [] } = snapshot;
  const parts = [...nested, ...[...registered, ...seen].map((subclass) => subclass.snapshot)];
  return [...(kind === 'Pojo' ? [snapshot] : []), ...parts.flatMap(pojosIn)];
}

/** Gives each field of a POJO what it has in a new instance, and a row its usual kind. */
function withFallbacks(root: Type, pojos: readonly Snapshot[], required: ReadonlySet<string>): Type {
  const object = ({ fields }: ObjectType): ObjectType => {
    const own = fields.filter(({ name }) => name !== '_class');
    const pojo = pojos.find(({ fieldNames }) => String(fieldNames) === String(own.map(({ name }) => name)));
    const withFallback = (field: Field): Field => {
      const kind = required.has(field.name) ? undefined : pojo?.nested[own.indexOf(field)]?.kind;
      const fallback = kind || field.name === '_kind' ? () => ZEROS.get(kind!) ?? null : undefined;
      return { name: field.name, type: visit(field.type), fallback };
    };
    return { kind: 'object', fields: fields.map(withFallback) };
  };
  const visit = (type: Type): Type => {
    if (type.kind === 'object') return object(type);
    if (type.kind === 'union') return { ...type, variants: type.variants.map(object) };
    if (type.kind === 'maybe') return { ...type, inner: visit(type.inner) };
    if (type.kind === 'tuple') return { ...type, items: type.items.map(visit) };
    if ('element' in type) return { ...type, element: visit(type.element) };
    return 'key' in type ? { ...type, key: visit(type.key), value: visit(type.value) } : type;
  };
  return visit(root);
}
