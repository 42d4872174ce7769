// Scores each account's risk from its last ten payments. Shows three kinds of keyed state side by side: a list that is
// cut to length, a reducing state for the score, and a log of rule hits whose entries expire one by one.
//
//   npx drey run examples/payment-risk.ts
import { arraySource, defineJob, listState, reducingState, z } from 'drey';

const Payment = z.object({ account: z.string(), amount: z.number(), country: z.string(), time: z.int() });
type Payment = z.infer<typeof Payment>;
const Hit = z.object({ rule: z.string(), time: z.int() });
const Alert = z.object({ payment: Payment, score: z.int32(), log: z.array(z.string()) });

const mean = (payments: Payment[]) => payments.reduce((sum, { amount }) => sum + amount, 0) / payments.length;

/** A rule compares a payment with those before it, of which there is at least one. */
const RULES: { name: string; points: number; hits(payment: Payment, before: Payment[]): boolean }[] = [
  { name: 'large', points: 40, hits: ({ amount }, before) => amount > 5 * mean(before) },
  { name: 'new country', points: 25, hits: ({ country }, before) => before.every((old) => old.country !== country) },
  {
    name: 'rapid',
    points: 20,
    hits: ({ time }, before) => before.filter((old) => time - old.time < 60_000).length >= 2,
  },
];

const PAYMENTS: Payment[] = [
  { account: 'a1', amount: 20, country: 'DE', time: 0 },
  { account: 'a2', amount: 300, country: 'FR', time: 100_000 },
  { account: 'a1', amount: 30, country: 'DE', time: 200_000 },
  { account: 'a2', amount: 280, country: 'ES', time: 300_000 },
  { account: 'a1', amount: 2, country: 'US', time: 400_000 },
  { account: 'a1', amount: 3, country: 'US', time: 410_000 },
  { account: 'a1', amount: 900, country: 'US', time: 420_000 },
];

export default defineJob('payment-risk', (job) => {
  job
    .source('payments', arraySource(PAYMENTS), {
      watermarks: { timestamp: (payment) => payment.time },
    })
    .keyBy((payment) => payment.account)
    .process('risk', {
      state: {
        recent: listState(Payment),
        score: reducingState(z.int32(), (a, b) => a + b),
        log: listState(Hit, { ttl: { after: '30d', clock: 'event' } }),
      },
      emits: Alert,

      processElement(payment, { state: { recent, score, log } }, out) {
        const before = recent.get();
        recent.update([...before, payment].slice(-10));
        const broken = RULES.filter((rule) => before.length > 0 && rule.hits(payment, before));
        if (broken.length === 0) return;
        for (const { name, points } of broken) {
          score.add(points);
          log.add({ rule: name, time: payment.time });
        }
        out.collect({ payment, score: score.get() ?? 0, log: log.get().map((hit) => hit.rule) });
      },
    })
    .sink('print', {
      write: ({ payment: { account, amount, country }, score, log }) =>
        console.log(`${account} paid ${amount} in ${country}: score ${score}, hits so far: ${log.join(', ')}`),
    });
});
