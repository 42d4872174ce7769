// A job whose state has what a browser finds hard: wide letters, escape sequences, a huge value and a huge list.
import { defineJob, generatorSource, listState, mapState, tumbling, valueState, z } from 'drey';

const ODD_KEYS = ['王小明', '🦊 fox', '\x1b[31mred\x1b]0;title\x07'];
export const START = Date.UTC(2026, 0, 1);
const HOUR = 3_600_000;

const Totals = z.object({
  orders: z.int32(),
  spent: z.number(),
  home: z.object({ city: z.string(), tags: z.array(z.string()) }),
});

export default defineJob('shop', (job) => {
  const generate = (i) => ({ user: ODD_KEYS[i - 2497] ?? `user-${i}`, amount: i, at: START + i * HOUR });
  const orders = job
    .source('orders', generatorSource({ count: 2500, generate }), { watermarks: { timestamp: ({ at }) => at } })
    .keyBy(({ user }) => user);
  orders.process('customers', {
    state: {
      totals: valueState(Totals, { ttl: { after: '100d', clock: 'event' } }),
      carts: mapState(z.string(), z.int32()),
      clicks: listState(z.int32()),
      notes: valueState(z.string()),
    },
    processElement({ user, amount, at }, { state, timers }) {
      state.totals.update({
        orders: 1 + (amount % 7),
        spent: amount / 2,
        home: { city: amount % 2 ? '北京' : 'Oslo', tags: ['a', 'b'] },
      });
      state.carts.put('tea', amount);
      if (amount >= 2490) timers.registerEventTimeTimer(at + 24 * HOUR);
      if (user !== 'user-7') return;
      state.notes.update('long '.repeat(2_000_000));
      state.clicks.update(Array.from({ length: 1_000_000 }, (_, index) => index));
    },
    onTimer() {},
  });
  orders
    .window(tumbling('1d'))
    .aggregate('daily', { accumulator: z.int(), create: () => 0, add: (count) => count + 1 });
});
