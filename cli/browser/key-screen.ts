import { literal } from '../../core/sql/names.ts';
import { counted, formatCount } from '../../core/units.ts';
import { type FoundRow, find, type Savepoint } from '../../toolkit.ts';
import { wrapped } from '../text-width.ts';
import { hasExpired } from './expiry.ts';
import { roughSize } from './query-rows.ts';
import type { Navigator, Screen } from './screen.ts';
import { ranged, Tree, type TreeNode, valueNode } from './tree.ts';
import { membersOf, preview, readableTime, timeWithAge } from './values.ts';
import { Work } from './work.ts';

/** Of each table. The rest are counted. */
const [MOST_ROWS, MOST_BYTES] = [10_000, 32 << 20];
const NOT_FOUND = [
  'No row has this key or map key.',
  'For a composite key, give one of its fields, or JSON such as {"shop": "a", "till": 1}.',
];

interface Found {
  readonly rows: FoundRow[];
  count: number;
  bytes: number;
}

/** All that one key has, in every table. Those of the operator `uid` come first. */
export function keyScreen(navigator: Navigator, savepoint: Savepoint, key: unknown, uid?: string): Screen {
  const [work, tree, found] = [new Work(navigator.changed), new Tree([]), new Map<string, Found>()];
  const nodes = new Map<string, TreeNode>();
  const isOwn = (table: string) => Number(table.startsWith(`${uid}.`));
  let isComplete = false;
  const search = () =>
    work.start('Searching', async ({ tool }) => {
      let last: string | undefined;
      const show = () => {
        if (last !== undefined) nodes.set(last, tableNode(savepoint, last, found.get(last)!, key));
        tree.roots = [...nodes.values()].sort((a, b) => isOwn(b.label) - isOwn(a.label));
      };
      // A table is shown as soon as the search has left it.
      const onProgress: typeof tool.onProgress = (progress) => {
        tool.onProgress?.(progress);
        if (progress.table === last) return;
        show();
        last = undefined;
      };
      found.clear();
      for await (const row of find(savepoint, key, { ...tool, onProgress })) {
        const own = found.get((last = row.table)) ?? found.set(last, { rows: [], count: 0, bytes: 0 }).get(last)!;
        if (own.count++ >= MOST_ROWS || own.bytes >= MOST_BYTES) continue;
        own.rows.push(row);
        own.bytes += roughSize(row.value);
      }
      return () => {
        show();
        if (tree.roots.length === 1) tree.roots[0]!.isOpen = true;
        isComplete = true;
      };
    });
  return {
    title: preview(key, 40),
    savepoint,
    work,
    get sql() {
      return keyQuery(savepoint, found, key);
    },
    get position() {
      return `${counted(
        [...found.values()].reduce((sum, { count }) => sum + count, 0),
        'row',
      )} in ${counted(found.size, 'table')}`;
    },
    bindings: () => tree.bindings(),
    hide: () => work.drop(),
    render(width, height) {
      if (!isComplete && !work.isRunning && work.error === undefined) search();
      const errors = work.errorLines(width);
      return isComplete && found.size === 0
        ? NOT_FOUND.flatMap((line) => wrapped(line, width))
        : [...errors, ...tree.render(width, height - errors.length)];
    },
  };
}

/** One row of a result, with its values as trees. */
export function rowScreen(savepoint: Savepoint, names: readonly string[], values: readonly unknown[]): Screen {
  const tree = new Tree(names.map((name, index) => valueNode(name, values[index], true)));
  return {
    title: 'row',
    savepoint,
    bindings: () => tree.bindings(),
    render: (width, height) => tree.render(width, height),
  };
}

function tableNode(savepoint: Savepoint, table: string, { rows, count }: Found, key: unknown): TreeNode {
  const [{ operator, state }] = savepoint
    .inspect()
    .operators.flatMap((operator) => operator.states.map((state) => ({ operator, state })))
    .filter(({ state }) => `${state.uid}.${state.name}` === table) as [
    { operator: Parameters<typeof hasExpired>[0]; state: Parameters<typeof hasExpired>[1] },
  ];
  const rowNode = (row: FoundRow): TreeNode => {
    if (row.timestamp) return { label: labelOf(row, key) || 'timer', text: timeWithAge(row.timestamp) };
    const node = valueNode(labelOf(row, key) || 'value', row.value, count === 1);
    if (!row.expires_at) return node;
    const isExpired = hasExpired(operator, state, row.expires_at);
    const lifetime = `${isExpired ? 'expired' : 'expires'} ${readableTime(row.expires_at)}`;
    return { ...node, isExpired, text: `${node.text}${node.text && '  '}(${lifetime})` };
  };
  const left = count > rows.length ? `; the first ${formatCount(rows.length)} are here, and SQL has all` : '';
  return {
    label: table,
    text: `${state.windowed ? 'windowed ' : ''}${state.kind}, ${counted(count, 'row')}${left}`,
    isOpen: count <= 12,
    load: () => ranged(rows.length, (first, end) => rows.slice(first, end).map(rowNode)),
  };
}

/** A row's key is named only if it is not the one that was asked for. */
function labelOf(row: FoundRow, wanted: unknown): string {
  const parts = [
    'key' in row && preview(row.key, 80) !== preview(wanted, 80) && `key ${preview(row.key, 80, true)}`,
    row.window_start && `${readableTime(row.window_start)} to ${readableTime(row.window_end!)}`,
    row.position !== undefined && `[${row.position}]`,
    'map_key' in row && preview(row.map_key, 80, true),
    row.domain && `${row.domain} time`,
  ];
  return parts.filter(Boolean).join(' ');
}

/** The rows that were found, with each table's own columns as JSON, since the tables differ. */
function keyQuery(savepoint: Savepoint, found: ReadonlyMap<string, Found>, wanted: unknown): string | undefined {
  const selects = savepoint.tables().flatMap(({ name, sql }) => {
    const rows = found.get(name)?.rows;
    if (!rows) return [];
    const literals = { key: new Set<string>(), map_key: new Set<string>() };
    for (const row of rows) {
      const column = !('key' in row) || ('map_key' in row && holds(row.map_key, wanted)) ? 'map_key' : 'key';
      literals[column].add(literalOf(row[column]));
    }
    const tests = Object.entries(literals).flatMap(([column, texts]) =>
      texts.size > 0 ? `${column} IN (${[...texts].join(', ')})` : [],
    );
    return `SELECT ${literal(name)} AS state, to_json(t) AS entry FROM ${sql} t WHERE ${tests.join(' OR ')}`;
  });
  return selects.join(' UNION ALL ') || undefined;
}

/** Whether a key, or one of its fields, reads as what was asked for. */
function holds(key: unknown, wanted: unknown): boolean {
  const parts = [...(membersOf(key)?.entries() ?? [])];
  return preview(key, 1000) === preview(wanted, 1000) || parts.some(([, part]) => holds(part, wanted));
}

function literalOf(value: unknown): string {
  if (typeof value === 'string') return literal(value);
  if (value instanceof Date) return `TIMESTAMP ${literal(readableTime(value))}`;
  if (value instanceof Uint8Array) return `from_hex('${Buffer.from(value).toString('hex')}')`;
  if (typeof value !== 'object' || value === null) return String(value ?? 'NULL');
  return `{${Object.entries(value)
    .map(([name, part]) => `${literal(Array.isArray(value) ? `f${name}` : name)}: ${literalOf(part)}`)
    .join(', ')}}`;
}
