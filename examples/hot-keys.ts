// Adds a product's name to each sale. The few products that sell most are broadcast and answered from memory; the rest
// go by a side output to mapAsync, which has many look-ups under way at once and repeats those that fail.
//
//   npx drey run examples/hot-keys.ts
import { arraySource, broadcastState, defineJob, outputTag, z } from 'drey';

const Sale = z.object({ id: z.int32(), product: z.string() });
const Named = Sale.extend({ name: z.string(), from: z.enum(['broadcast', 'look-up']) });
const cold = outputTag('cold', Sale);

const CATALOGUE: Record<string, string> = { p1: 'kettle', p2: 'toaster', p3: 'egg timer', p4: 'nutcracker' };
const HOT = Object.entries(CATALOGUE).slice(0, 2);
const SALES = ['p1', 'p3', 'p1', 'p2', 'p4', 'p1', 'p9', 'p2'].map((product, i) => ({ id: i + 1, product }));

/** Stands in for a database that takes its time, and fails the first call for p4. */
async function lookUp(product: string, attempt: number): Promise<string> {
  await new Promise((resolve) => setTimeout(resolve, 50));
  if (product === 'p4' && attempt === 1) throw new Error('connection reset');
  return CATALOGUE[product] ?? 'unknown';
}

export default defineJob('hot-keys', (job) => {
  const hotProducts = job.source('hot-products', arraySource(HOT));

  // No sale is read until the hot products are in place.
  const fromMemory = job
    .source('sales', arraySource(SALES))
    .connect(hotProducts.broadcast())
    .process('hot', {
      broadcast: { names: broadcastState(z.string(), z.string()) },
      emits: Named,
      processBroadcastElement([product, name], ctx) {
        ctx.broadcast.names.put(product, name);
      },
      processElement(sale, ctx, out) {
        const name = ctx.broadcast.names.get(sale.product);
        if (name === undefined) ctx.output(cold, sale);
        else out.collect({ ...sale, name, from: 'broadcast' });
      },
    });

  const lookedUp = fromMemory
    .sideOutput(cold)
    .mapAsync(
      'look-up',
      async (sale, { attempt }) => ({ ...sale, name: await lookUp(sale.product, attempt), from: 'look-up' }),
      { capacity: 20, timeout: '5s', retry: { attempts: 3, delay: 100 } },
    );

  fromMemory.union(lookedUp).sink('print', {
    write: ({ id, product, name, from }) => console.log(`Sale ${id}: ${product}, ${name} (by ${from})`),
  });
});
