import { defineJob, fileSource, valueState, z } from 'drey';

const Order = z.object({ user: z.string(), amount: z.number() });
const Totals = z.object({ orders: z.int32(), spent: z.number() });

export default defineJob('spend', (job) => {
  job
    .source('orders', fileSource('orders.csv', { schema: Order }))
    .keyBy((order) => order.user)
    // Saved state is found by these names: this is the table customers.totals.
    .process('customers', {
      state: { totals: valueState(Totals) },
      processElement(order, ctx, out) {
        const before = ctx.state.totals.value() ?? { orders: 0, spent: 0 };
        const totals = { orders: before.orders + 1, spent: before.spent + order.amount };
        ctx.state.totals.update(totals);
        out.collect(`${ctx.key} has spent ${totals.spent}`);
      },
    })
    .sink('print', { write: (line) => console.log(line) });
});
