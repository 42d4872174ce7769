import { formatCount } from '../../core/units.ts';
import type { QueryResult } from '../../toolkit.ts';
import { headsOf } from '../row-formats.ts';
import type { TableColumn } from '../table.ts';
import { WIDEST_CELL } from './grid.ts';
import { membersOf, preview } from './values.ts';

const MOST_BYTES = 32 << 20;

/** Some rows of a result, held to be looked at. */
export interface HeldRows {
  readonly columns: readonly TableColumn[];
  readonly rows: readonly (readonly unknown[])[];
  /** Whether the result had no more. */
  readonly isAll: boolean;
}

/** Reads at most so many rows, and fewer if they are large. */
export async function holdRows({ columns, batches }: QueryResult, most: number): Promise<HeldRows> {
  const heads = headsOf(columns);
  const rows: unknown[][] = [];
  let bytes = 0;
  for await (const batch of batches) {
    for (let row = 0; row < batch.length; row++) {
      if (rows.length === most || bytes > MOST_BYTES) return { columns: heads, rows, isAll: false };
      rows.push(batch.columns.map((values) => values[row]));
      bytes += roughSize(rows.at(-1));
    }
  }
  return { columns: heads, rows, isAll: true };
}

/** A long collection is judged by its first members. */
export function roughSize(value: unknown): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return value.length;
  const members = membersOf(value);
  let [sum, seen] = [0, 0];
  for (const [, member] of members?.entries() ?? []) {
    sum += roughSize(member);
    if (++seen === 32) break;
  }
  return 16 + (seen && (sum * members!.count) / seen);
}

/** Text has quotes where it would not be seen, or would pass for NULL. */
export function cellOf(value: unknown): string {
  const text = value === null ? 'NULL' : preview(value, WIDEST_CELL);
  return typeof value === 'string' && /^(\s*|NULL)$/.test(text) ? JSON.stringify(text) : text;
}

export function describePosition(at: number, total: number | undefined): string {
  return total === 0
    ? 'no rows'
    : `row ${formatCount(at + 1)}${total === undefined ? '' : ` of ${formatCount(total)}`}`;
}
