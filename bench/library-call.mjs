// Makes one of the calls of drey/toolkit that no command stands for, and prints this process's peak memory.
import { openSavepoint } from '../dist/toolkit.js';

const [call, path, table, key] = process.argv.slice(2);
const drain = async (items) => {
  for await (const _ of items);
};
const CALLS = {
  rows: (savepoint) => drain(savepoint.rows(table)),
  batches: (savepoint) => drain(savepoint.batches(table)),
  count: (savepoint) => savepoint.count(),
  query: (savepoint) => savepoint.query(`FROM ${table} WHERE key = ?`, [key]),
  stream: async (savepoint) => drain((await savepoint.stream(`FROM ${table}`)).batches),
};

const savepoint = await openSavepoint(path);
await CALLS[call](savepoint);
await savepoint.close();
console.log(process.resourceUsage().maxRSS >> 10);
