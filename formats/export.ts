// Each table of a savepoint as a file that other programs read.

import { createReadStream } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { tableToIPC } from '@uwdata/flechette';
import { toArrowTable } from '../core/columns/arrow.ts';
import type { Batch } from '../core/columns/column.ts';
import { concatRows } from '../core/columns/concat.ts';
import { DreyError, quoteAll, show } from '../core/errors.ts';
import { pathStep } from '../core/path-step.ts';
import { countedChunks } from '../core/savepoint/chunks.ts';
import { type Chunk, total } from '../core/savepoint/model.ts';
import { type SqlTable, tablesOf } from '../core/sql/catalog.ts';
import { distinctNames, literal, pathName, quoted } from '../core/sql/names.ts';
import { columnsOf } from '../core/sql/outline.ts';
import type { QueryOptions, SqlSession } from '../core/sql/session.ts';
import { withCounts } from '../core/tools/count.ts';
import { pause, type ToolOptions } from '../core/tools/task.ts';
import type { FlinkOptions } from './flink/options.ts';
import { contentsOf, type SavepointLike } from './open.ts';
import { isRemote, join } from './paths.ts';
import { writeFolder } from './staging.ts';
import { fillFile, storage } from './storage.ts';
import { writeResult } from './text-rows.ts';

const EXTENSIONS = { parquet: 'parquet', arrow: 'arrows', csv: 'csv', ndjson: 'ndjson' };
/** DuckDB holds a row group in memory while it writes it. */
const ROW_GROUP_BYTES = 16 << 20;

export interface ExportOptions extends ToolOptions, FlinkOptions {
  /** The default is `'parquet'`. */
  readonly format?: keyof typeof EXTENSIONS;
}

export interface ExportedFile {
  readonly table: string;
  readonly path: string;
  readonly rows: number;
  readonly bytes: number;
}

/** Writes a new folder with one file for each table, named `uid.state.parquet` or the like. */
export async function exportSavepoint(
  savepoint: SavepointLike,
  folder: string,
  options: ExportOptions = {},
): Promise<ExportedFile[]> {
  const { format = 'parquet' } = options;
  if (!Object.hasOwn(EXTENSIONS, format)) {
    throw new DreyError('INVALID_OPTION', `The format is ${show(format)}.`, {
      hint: `Pass one of ${quoteAll(Object.keys(EXTENSIONS))}.`,
    });
  }
  const contents = await contentsOf(savepoint, options);
  // Flink's rows are counted on their way out, so the tables that list the counts are written last.
  let counted: SqlTable[];
  const tables = tablesOf(contents).map((table, index) =>
    table.source ? table : { ...table, batches: () => counted[index]!.batches() },
  );
  const names = distinctNames(tables.map(({ schema, name }) => pathStep(schema ? `${schema}.${name}` : name)));
  const files = names.map((name) => `${name}.${EXTENSIONS[format]}`);
  return writeFolder(storage, folder, async (staging) => {
    const session =
      format === 'arrow'
        ? undefined
        : await (await import('../core/sql/session.ts')).SqlSession.open(tables, { allowFiles: true });
    const paths = files.map((file) => join(staging.path, staging.own(file)));
    try {
      for (const [index, table] of tables.entries())
        if (table.source) await writeTable(session, table, paths[index]!, format, options);
      counted = tablesOf(await withCounts(contents, options));
      for (const [index, table] of tables.entries())
        if (!table.source) await writeTable(session, table, paths[index]!, format, options);
    } finally {
      await session?.close();
    }
    return Promise.all(
      counted.map(async (table, index) => ({
        table: nameOf(table),
        path: join(folder, files[index]!),
        rows: table.rows,
        bytes: await storage.size(paths[index]!),
      })),
    );
  });
}

/** Arrow needs no session. */
function writeTable(
  session: SqlSession | undefined,
  table: SqlTable,
  path: string,
  format: keyof typeof EXTENSIONS,
  options: ToolOptions,
): Promise<void> {
  const all = Number.isNaN(table.rows) ? undefined : table.rows;
  const progress = (rows: number) => ({ doing: 'Exporting', table: nameOf(table), rows, total: all });
  const onBatch = (rows: number) => pause(options, progress(rows));
  if (format === 'arrow') return writePieces(path, arrowPieces(table, onBatch));
  const query = { signal: options.signal, onProgress: (rows: number) => options.onProgress?.(progress(rows)) };
  if (format === 'parquet') return writeParquet(session!, table, path, query);
  // A spreadsheet wants each field of a struct in a column of its own.
  const list = format === 'csv' ? columnsOf(table.fields).map(({ name, sql }) => `${sql} AS ${quoted(name)}`) : '*';
  return fillFile(storage, path, async (file) =>
    writeResult(await session!.run(`SELECT ${list} FROM ${viewOf(table)}`, query), format, file),
  );
}

const nameOf = ({ source, name }: SqlTable) => source?.name ?? name;
const viewOf = ({ schema = 'main', name }: SqlTable) => pathName([schema, name]);

async function writeParquet(session: SqlSession, table: SqlTable, path: string, query: QueryOptions): Promise<void> {
  if (isRemote(path)) {
    const folder = await mkdtemp(join(tmpdir(), 'drey-')); // DuckDB writes only to a disk
    const draft = join(folder, 'table.parquet');
    return writeParquet(session, table, draft, query)
      .then(() => writePieces(path, createReadStream(draft, { highWaterMark: 1 << 20 })))
      .finally(() => storage.remove(folder));
  }
  const rowBytes = table.source ? rowBytesOf(table.source.state.chunks) : 1;
  const rows = Math.max(2048, Math.min(122_880, Math.floor(ROW_GROUP_BYTES / rowBytes)));
  const settings = `FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, DICTIONARY_SIZE_LIMIT 1000, ROW_GROUP_SIZE ${rows}`;
  await session.execute(`COPY (FROM ${viewOf(table)}) TO ${literal(path)} (${settings})`, query);
  await storage.truncate(path, await storage.size(path)); // which makes it durable
}

/** Where rows are uncounted, the first chunk must speak for all. */
function rowBytesOf(chunks: readonly Chunk[]): number {
  const [first] = Number.isNaN(total(chunks, 'rows')) ? countedChunks(chunks) : [];
  const known = first ? [first] : chunks;
  return total(known, 'rawBytes') / total(known, 'rows') || 1;
}

function writePieces(path: string, pieces: AsyncIterable<string | Uint8Array>): Promise<void> {
  return fillFile(storage, path, async (file) => {
    for await (const piece of pieces) file.write(piece);
  });
}

/** Arrow's stream format, which needs no index at its end:  schema | record batches | 8 bytes that end it. */
async function* arrowPieces(table: SqlTable, onBatch: (rows: number) => Promise<void>): AsyncGenerator<Uint8Array> {
  const streamOf = (batch: Batch) => tableToIPC(toArrowTable(batch, table.fields), { format: 'stream' })!;
  const empty = Buffer.from(streamOf(concatRows([], table.fields)));
  const schemaLength = 8 + empty.readInt32LE(4);
  let rows = 0;
  yield empty.subarray(0, schemaLength);
  for (const batch of { [Symbol.iterator]: () => table.batches() }) {
    yield streamOf(batch).subarray(schemaLength, -8);
    await onBatch((rows += batch.length));
  }
  yield empty.subarray(-8);
}
