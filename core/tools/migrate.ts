import { type Batch, batchSize } from '../columns/column.ts';
import { rowsWhere, selectRows } from '../columns/select.ts';
import { chunkOf } from '../savepoint/chunks.ts';
import {
  CHUNK_BYTES,
  type Chunk,
  isKeyed,
  type OperatorInfo,
  type SavedContents,
  type SavepointDraft,
  storedInfo,
} from '../savepoint/model.ts';
import { type DeclaredOperator, type Finding, planRestore, refusal } from '../savepoint/restore-plan.ts';
import type { Adapted, FailedRow, StatePlan } from '../savepoint/state-plan.ts';
import { ownerOf, type TableShape, tableOf } from '../savepoint/state-tables.ts';
import { rowCodec } from '../savepoint/tables.ts';
import { withoutHooks } from '../schema/types.ts';
import { arranged, cut } from './arrange.ts';
import { Buckets } from './buckets.ts';
import { refuseCollisions } from './key-collisions.ts';
import { joined, RowFilter } from './row-filter.ts';
import type { Scratch } from './scratch.ts';
import { chunksOf, type ToolOptions } from './task.ts';

const SAMPLES = 3;
const LISTED_FAILURES = 1000;

export interface MigrateOptions extends ToolOptions {
  /** Operators (`uid`) and states (`uid.state`) to leave behind. */
  readonly drop?: readonly string[];
  /** Runs every migrator on every row, goes on past those that fail, and writes nothing. */
  readonly dryRun?: boolean;
  /** Hears each row that fails in a dry run. */
  readonly onFailure?: (failed: FailedRow) => void;
}

export interface Sample {
  readonly table: string;
  /** The row's key and value. */
  readonly before: Readonly<Record<string, unknown>>;
  /** Absent if the row was dropped. */
  readonly after?: Readonly<Record<string, unknown>>;
}

/** It is complete once the draft has been written. */
export interface MigrationLog {
  readonly findings: readonly Finding[];
  readonly samples: Sample[];
  failed: number;
  /** The first thousand. */
  readonly failures: FailedRow[];
}

/** The savepoint as the job would hold it just after a restore. Unlike a restore, this can move keys. */
export async function migrated(
  savepoint: SavedContents,
  job: readonly DeclaredOperator[],
  scratch: Scratch,
  options: MigrateOptions,
): Promise<{ draft: SavepointDraft; log: MigrationLog }> {
  const plan = planRestore(savepoint, job, { drop: options.drop, allowDrained: true, mayRekey: true }, Date.now());
  if (plan.problems.length > 0) throw refusal(savepoint.path, plan.problems, 'migrate');
  for (const operator of plan.operators.values()) await refuseCollisions(operator, scratch, options);
  const log: MigrationLog = { findings: plan.findings, samples: [], failed: 0, failures: [] };
  const onFailure = (failure: FailedRow) => {
    if (log.failed++ < LISTED_FAILURES) log.failures.push(failure);
    options.onFailure?.(failure);
  };

  async function* adapted({ saved, adapt, verdict }: StatePlan, table: TableShape): AsyncGenerator<Chunk> {
    const filter = new RowFilter(table);
    let isSampled = verdict === 'restores';
    for await (const chunk of chunksOf(saved, 'Migrating', options)) {
      if (!adapt) {
        yield chunk;
        continue;
      }
      const [before, failed] = [chunk.read(), log.failed];
      const after = adapt(before, options.dryRun ? onFailure : undefined);
      if (!isSampled)
        log.samples.push(
          ...samplesOf(saved, before, table, after).filter((sample) => sample.after || log.failed === failed),
        );
      isSampled = true;
      const batch =
        after.kept || !filter.maySkip('none') ? filter.keep(after.batch, after.kept) : only(table, after.batch);
      const isLarge = batchSize(batch) > 2 * CHUNK_BYTES;
      for (const piece of isLarge
        ? cut(
            batch,
            table,
            rowsWhere(batch.length, () => true),
          )
        : [batch])
        yield chunkOf(piece);
    }
  }

  async function* regrouped(chunks: AsyncIterable<Chunk>, table: TableShape): AsyncGenerator<Chunk> {
    const buckets = new Buckets(table, scratch);
    for await (const chunk of chunks) buckets.add(chunk.read());
    for await (const batch of arranged(buckets, options)) yield chunkOf(batch);
  }

  const operators = Array.from(plan.operators.values(), ({ plans, keys, keyType, maxParallelism, ...saved }) => {
    const declared = job.find(({ uid }) => uid === saved.uid)!;
    const operator: OperatorInfo = {
      ...saved,
      role: declared.role,
      keyType: keyType && withoutHooks(keyType),
      maxParallelism: Math.max(maxParallelism, keyType ? 0 : saved.parallelism),
      parallelism: keyType ? Math.min(saved.parallelism, maxParallelism) : saved.parallelism,
      states: [],
    };
    const states = declared.states.map((state) => {
      const [table, own] = [tableOf(operator, storedInfo(state)), plans.get(state.name)];
      if (!own) return { ...table.state, chunks: [] };
      const movesKeys = isKeyed(state) && (keys || own.saved.operator.maxParallelism !== maxParallelism);
      return { ...table.state, chunks: (movesKeys ? regrouped : joined)(adapted(own, table), table) };
    });
    return { ...operator, states };
  });
  return { draft: { ...savepoint, operators }, log };
}

function only({ columns }: TableShape, batch: Batch): Batch {
  return { ...batch, columns: Object.fromEntries(columns.map(({ name }) => [name, batch.columns[name]!])) };
}

function samplesOf(saved: TableShape, before: Batch, table: TableShape, { batch, kept }: Adapted): Sample[] {
  const rowAt = (shape: TableShape, rows: Batch, row: number) => {
    const shown = shape.fields.filter((field) => field === ownerOf(shape) || ['map_key', 'value'].includes(field.name));
    return rowCodec<Sample['before']>(shown).decode(selectRows(rows, shape.columns, Int32Array.of(row)))[0]!;
  };
  return Array.from(
    rowsWhere(Math.min(SAMPLES, before.length), () => true),
    (row) => ({
      table: table.name,
      before: rowAt(saved, before, row),
      after: kept && !kept.includes(row) ? undefined : rowAt(table, batch, row),
    }),
  );
}
