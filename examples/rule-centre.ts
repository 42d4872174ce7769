// Checks orders against rules that are added, changed and deleted while the job runs. Shows broadcast state: every
// subtask holds all the rules, which only the broadcast side may write, next to keyed state for its own users.
//
//   npx drey run examples/rule-centre.ts
import { arraySource, broadcastState, defineJob, valueState, z } from 'drey';

const Rule = z.object({ field: z.enum(['amount', 'spent']), above: z.number() });
type Change = { kind: 'put'; id: string; rule: z.infer<typeof Rule> } | { kind: 'delete'; id: string };
type Order = { kind: 'order'; user: string; amount: number };

const describe = (change: Change) =>
  change.kind === 'put' ? `${change.rule.field} > ${change.rule.above}` : 'deleted';

const EVENTS: (Change | Order)[] = [
  { kind: 'put', id: 'big-order', rule: { field: 'amount', above: 100 } },
  { kind: 'order', user: 'u1', amount: 150 },
  { kind: 'put', id: 'big-order', rule: { field: 'amount', above: 500 } },
  { kind: 'order', user: 'u1', amount: 150 },
  { kind: 'put', id: 'big-spender', rule: { field: 'spent', above: 400 } },
  { kind: 'order', user: 'u1', amount: 150 },
  { kind: 'delete', id: 'big-spender' },
  { kind: 'order', user: 'u1', amount: 600 },
];

export default defineJob('rule-centre', (job) => {
  // One source plays both parts here, so that the story keeps its order. With a source of their own, the rules need
  // only broadcast(), and orders then wait until the rules that were there at the start are in place.
  const events = job.source('events', arraySource(EVENTS, { ratePerSecond: 8 }));
  const changes = events.filter((event) => event.kind !== 'order');
  changes.sink('audit', { write: (change) => console.log(`Rule ${change.id}: ${describe(change)}`) });

  events
    .filter((event) => event.kind === 'order')
    .keyBy((order) => order.user)
    .connect(changes.broadcast({ wait: false }))
    .process('checks', {
      state: { spent: valueState(z.number()) },
      broadcast: { rules: broadcastState(z.string(), Rule) },
      emits: z.object({ user: z.string(), amount: z.number(), broken: z.array(z.string()) }),

      processBroadcastElement(change, { broadcast: { rules } }) {
        if (change.kind === 'put') rules.put(change.id, change.rule);
        else rules.remove(change.id);
      },

      processElement({ user, amount }, { state, broadcast: { rules } }, out) {
        const facts = { amount, spent: (state.spent.value() ?? 0) + amount };
        state.spent.update(facts.spent);
        const broken = [...rules.entries()].filter(([, { field, above }]) => facts[field] > above);
        out.collect({ user, amount, broken: broken.map(([id]) => id).sort() });
      },
    })
    .sink('print', {
      write: ({ user, amount, broken }) =>
        console.log(`  ${user} orders for ${amount}: ${broken.join(', ') || 'fine'}`),
    });
});
