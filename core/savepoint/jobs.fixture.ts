// Small real jobs, for tests that need a savepoint or restore one.
import { startIn } from '../../engine/run/start-job.ts';
import { localStorage } from '../../formats/storage.ts';
import { defineJob, generatorSource, z } from '../../index.ts';
import { openSavepoint } from '../../toolkit.ts';
import { systemClock } from '../time.ts';

let runCount = 0;

/**
 * Calls `visit(ctx, index)` under each of `keys`, and gives what it returned. Every run reads a split of its own, so
 * a restored run starts from its first key. `now` is the time on a clock that stands still.
 */
export async function visitKeys(
  { uid = 'op', state, keys = ['a'], keySchema = z.string(), visit = () => {} },
  { now = 0, storage = localStorage, ...options } = {},
) {
  const results = [];
  const split = `run ${runCount++}`;
  const indexes = generatorSource({ count: keys.length, generate: (index) => index });
  const job = defineJob('test', (job) => {
    job
      .source('in', { ...indexes, splits: () => [split] })
      .keyBy((index) => keys[index], keySchema)
      .process(uid, { state, processElement: (index, ctx) => void results.push(visit(ctx, index)), onTimer() {} });
  });
  await startIn({ clock: { ...systemClock, now: () => now }, storage }, job, { onNotice() {}, fresh: true, ...options })
    .done;
  return results;
}

export async function rowsOf(path, table, schemas) {
  const rows = [];
  for await (const row of (await openSavepoint(path)).rows(table, schemas)) rows.push(row);
  return rows;
}

export async function queryOnce(path, sql, parameters) {
  const savepoint = await openSavepoint(path);
  return savepoint.query(sql, parameters).finally(() => savepoint.close());
}
