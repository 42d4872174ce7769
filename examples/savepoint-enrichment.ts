// Ranks support tickets by what each customer has spent, which only another job knows. Shows a savepoint read as typed
// rows with drey/toolkit, and a broadcast variable, which is loaded once before the first record.
// The other job is run first, into a temporary folder, unless --param spend=SAVEPOINT names a savepoint of it.
//
//   npx drey run examples/savepoint-enrichment.ts
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { arraySource, defineJob, runJob, z } from 'drey';
import { openSavepoint } from 'drey/toolkit';

const Spend = z.object({ user: z.string(), amount: z.number() });

const ORDERS = [
  { user: 'u1', amount: 400 },
  { user: 'u2', amount: 35 },
  { user: 'u1', amount: 250 },
];
const TICKETS = [
  { user: 'u2', subject: 'Wrong size' },
  { user: 'u1', subject: 'Parcel is late' },
  { user: 'u3', subject: 'Cannot log in' },
];

export const spendJob = defineJob('spend', (job) => {
  job
    .source('orders', arraySource(ORDERS, { schema: Spend }))
    .keyBy((order) => order.user)
    .reduce('customers', (total, order) => ({ user: total.user, amount: total.amount + order.amount }));
});

async function readSpend(path: string): Promise<Map<string, number>> {
  const savepoint = await openSavepoint(path);
  const spent = new Map<string, number>();
  for await (const row of savepoint.rows('customers.reduced', { key: z.string(), value: Spend })) {
    spent.set(row.key, row.value.amount);
  }
  return spent;
}

async function sampleSpend(): Promise<Map<string, number>> {
  const folder = await mkdtemp(join(tmpdir(), 'drey-example-'));
  try {
    await runJob(spendJob, { savepoint: join(folder, 'saved'), checkpointDir: folder });
    return await readSpend(join(folder, 'saved'));
  } finally {
    await rm(folder, { recursive: true });
  }
}

export default defineJob('savepoint-enrichment', (job) => {
  const spend = job.broadcastVariable('spend', () => (job.params.spend ? readSpend(job.params.spend) : sampleSpend()));

  job
    .source('tickets', arraySource(TICKETS))
    .map({
      map(ticket, { runtime }) {
        const spent = runtime.broadcastVariable(spend).get(ticket.user) ?? 0;
        return { ...ticket, spent, priority: spent >= 500 ? 'high' : 'normal' };
      },
    })
    .sink('print', {
      write: ({ user, subject, spent, priority }) =>
        console.log(`${subject}: ${priority} (${user} has spent ${spent})`),
    });
});
