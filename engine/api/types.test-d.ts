// Checked by `npm run typecheck`, and never run. `is` fails unless a type is exactly the one named, so `any` cannot pass.
import {
  aggregatingState,
  broadcastState,
  type Collector,
  type DataStream,
  defineJob,
  type FailedRecord,
  type Firing,
  fileSource,
  generatorSource,
  type Job,
  type KeyedProcessFunction,
  listState,
  mapState,
  migrator,
  operatorListState,
  outputTag,
  reducingState,
  session,
  sliding,
  tumbling,
  valueState,
  z,
} from '../../index.ts';
import { testFunction, testStream } from '../../testing.ts';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function typeOf<Actual>(value: Actual): {
  is<Expected>(...mismatch: Same<Actual, Expected> extends true ? [] : [found: Actual]): void;
};
declare function recordOf<T>(stream: DataStream<T>): ReturnType<typeof typeOf<T>>;

const Order = z.object({ user: z.string(), amount: z.number(), at: z.int() });
const Rule = z.object({ name: z.string(), limit: z.number() });
type Order = z.infer<typeof Order>;
type Rule = z.infer<typeof Rule>;

declare const job: Job;
declare const orders: DataStream<Order>;
declare const rules: DataStream<Rule>;
const byUser = orders.keyBy((order) => order.user);
const byName = rules.keyBy((rule) => rule.name);
const byTime = orders.keyBy((order) => order.at, z.int());
const ruleTag = outputTag('rules', Rule);

export function theCheckItself(loose: ReturnType<typeof JSON.parse>) {
  // @ts-expect-error: any is not a number
  typeOf(loose).is<number>();
  // @ts-expect-error: nor is an order a rule
  recordOf(orders).is<Rule>();
}

export function parameters() {
  defineJob('plain', (job) => typeOf(job.params.input).is<string | undefined>());
  defineJob('typed', { params: z.object({ limit: z.int().default(1) }) }, (job) => {
    typeOf(job.params.limit).is<number>();
    // @ts-expect-error: no such parameter
    job.params.input;
  });
}

export function sourcesAndSinks() {
  const read = job.source('orders', fileSource('orders.csv', { schema: Order }), {
    watermarks: {
      timestamp(order) {
        typeOf(order).is<Order>();
        return order.at;
      },
    },
  });
  recordOf(read).is<Order>();
  recordOf(job.source('odd', generatorSource({ count: 9, generate: (i) => (i % 2 ? i : undefined) }))).is<number>();
  read.sink('print', { write: (order) => typeOf(order).is<Order>() });
  // @ts-expect-error: a timestamp is not text
  job.source('text', fileSource('orders.csv', { schema: Order }), { watermarks: { timestamp: (order) => order.user } });
  // @ts-expect-error: the sink takes other records
  read.sink('rules', { write(_: Rule) {} });
}

export function transforms() {
  recordOf(orders.map((order) => order.amount)).is<number>();
  recordOf(orders.flatMap((order) => order.user.split(''))).is<string>();
  recordOf(orders.flatMap((order, out: Collector<number>) => out.collect(order.at))).is<number>();
  recordOf(orders.union(rules)).is<Order | Rule>();
  recordOf(orders.union(rules).filter((record) => 'limit' in record)).is<Rule>();
  recordOf(orders.mapAsync('look-up', async (order) => order.user)).is<string>();
  recordOf(orders.mapAsync('rich', { map: async (order, { attempt }) => order.at + attempt })).is<number>();
  recordOf(byUser.reduce('sum', (a, b) => ({ user: a.user, at: b.at, amount: a.amount + b.amount }))).is<Order>();
  // @ts-expect-error: reduce gives a record
  byUser.reduce('sum', (a, b) => a.amount + b.amount);
  // @ts-expect-error: the schema is of other records
  orders.returns(Rule);
}

export function keys() {
  byTime.process('number', { processElement: (_, ctx) => typeOf(ctx.key).is<number>() });
  orders
    .keyBy(({ user, at }) => ({ user, at }), z.object({ user: z.string(), at: z.int() }))
    .process('composite', { processElement: (_, ctx) => typeOf(ctx.key).is<{ user: string; at: number }>() });
  orders
    .keyBy(({ user, at }) => [user, at], z.tuple([z.string(), z.int()]))
    .process('tuple', { processElement: (_, ctx) => typeOf(ctx.key).is<[string, number]>() });
  // @ts-expect-error: a key that is not a string needs a schema
  orders.keyBy((order) => order.at);
  // @ts-expect-error: the key does not fit its schema
  orders.keyBy((order) => order.user, z.int());
  // @ts-expect-error: a key cannot be missing
  orders.keyBy((order) => order.user.at(0));
}

export function whatNeedsAKey() {
  // @ts-expect-error: windows
  orders.window(tumbling('1m'));
  // @ts-expect-error: reduce
  orders.reduce('sum', (a: Order) => a);
  // @ts-expect-error: a key lasts for one operator
  byUser.map((order) => order).window(tumbling('1m'));
  // @ts-expect-error: onTimer
  orders.process('timed', { processElement() {}, onTimer() {} });
  orders.process('unkeyed', {
    state: { held: operatorListState(Order) },
    open: (_, state) => typeOf(state.held.get()).is<Order[]>(),
    processElement(_, ctx) {
      typeOf(ctx.timers.currentWatermark()).is<number>();
      // @ts-expect-error: timers
      ctx.timers.registerEventTimeTimer(0);
      // @ts-expect-error: the key
      ctx.key;
    },
  });
}

export function keyedState() {
  const emitted = byUser.process('customers', {
    emits: Rule,
    state: {
      last: valueState(Order, { version: 2, migrateFrom: { 1: migrator(Rule, (old) => typeOf(old).is<Rule>()) } }),
      amounts: listState(z.number()),
      rules: mapState(z.int(), Rule),
      largest: reducingState(z.number(), (a, b) => Math.max(a, b)),
      users: aggregatingState({
        accumulator: z.set(z.string()),
        create: () => new Set<string>(),
        add: (users, order: Order) => users.add(order.user),
        result: (users) => users.size,
      }),
    },
    processElement(order, { key, state }, out) {
      typeOf(order).is<Order>();
      typeOf(key).is<string>();
      typeOf(state.last.value()).is<Order | undefined>();
      typeOf(state.amounts.get()).is<number[]>();
      typeOf([...state.rules.entries()]).is<[number, Rule][]>();
      typeOf(state.largest.get()).is<number | undefined>();
      typeOf(state.users.get()).is<number | undefined>();
      // @ts-expect-error: a field is missing
      state.last.update({ user: 'ada' });
      // @ts-expect-error: a wrong element
      state.amounts.add('1');
      // @ts-expect-error: a wrong map key
      state.rules.get('1');
      // @ts-expect-error: a wrong input
      state.users.add('ada');
      // @ts-expect-error: no such state
      state.first;
      // @ts-expect-error: not what it emits
      out.collect(order);
    },
    onTimer(_, ctx, out) {
      typeOf(ctx.state.last.value()).is<Order | undefined>();
      typeOf(ctx.timeDomain).is<'event' | 'processing'>();
      typeOf(out).is<Collector<Rule>>();
    },
  });
  recordOf(emitted).is<Rule>();
  const rich = byTime.map('rich', {
    state: { last: valueState(z.string()) },
    map: (_, ctx) => ctx.state.last.value() ?? ctx.key,
  });
  recordOf(rich).is<string | number>();
  // @ts-expect-error: state needs a uid
  byUser.map({ state: { last: valueState(Order) }, map: (_, ctx) => ctx.state.last.value() });
  // @ts-expect-error: no such clock
  valueState(Order, { ttl: { after: '1d', clock: 'wall' } });
  // @ts-expect-error: operator state has no TTL
  operatorListState(Order, { ttl: '1d' });
}

export function sideOutputs() {
  const failed = outputTag<FailedRecord<Order>>('failed');
  const split = orders.process('split', {
    onError: failed,
    processElement(order, ctx) {
      ctx.output(ruleTag, { name: order.user, limit: 1 });
      // @ts-expect-error: a wrong record for the tag
      ctx.output(ruleTag, order);
    },
  });
  recordOf(split.sideOutput(ruleTag)).is<Rule>();
  recordOf(split.sideOutput(failed).map(({ record }) => record)).is<Order | undefined>();
  rules.map((rule) => rule, { onError: outputTag<FailedRecord>('any') });
  // @ts-expect-error: the tag is for failed orders
  rules.map((rule) => rule, { onError: failed });
  // @ts-expect-error: the tag is not for failures
  rules.map((rule) => rule, { onError: ruleTag });
}

export function twoInputs() {
  byUser.connect(byName).process('both', {
    state: { rule: valueState(Rule) },
    processElement1(order, ctx) {
      typeOf(order).is<Order>();
      typeOf(ctx.state.rule.value()).is<Rule | undefined>();
    },
    processElement2(rule, ctx) {
      typeOf(rule).is<Rule>();
      ctx.timers.registerProcessingTimeTimer(0);
    },
  });
  // @ts-expect-error: the keys differ
  byTime.connect(byName);
  // @ts-expect-error: only one has a key
  byUser.connect(rules);
  // @ts-expect-error: the second input has no method
  orders.connect(rules).process('half', { processElement1() {} });
}

export function broadcast() {
  byUser.connect(rules.broadcast()).process('check', {
    state: { last: valueState(Order) },
    broadcast: { rules: broadcastState(z.string(), Rule) },
    processElement(order, ctx) {
      typeOf(order).is<Order>();
      typeOf(ctx.broadcast.rules.get(ctx.key)).is<Rule | undefined>();
      // @ts-expect-error: the main side only reads
      ctx.broadcast.rules.put('a', { name: 'a', limit: 1 });
      // @ts-expect-error: and sees one key
      ctx.forEachKey(() => {});
    },
    processBroadcastElement(rule, ctx) {
      ctx.broadcast.rules.put(rule.name, rule);
      ctx.forEachKey((key, state) => {
        typeOf(key).is<string>();
        typeOf(state.last.value()).is<Order | undefined>();
      });
      // @ts-expect-error: a wrong value
      ctx.broadcast.rules.put(rule.name, rule.limit);
      // @ts-expect-error: the broadcast side has no timers
      ctx.timers.registerEventTimeTimer(0);
      // @ts-expect-error: and no key
      ctx.key;
    },
    onTimer(_, ctx) {
      // @ts-expect-error: a timer only reads
      ctx.broadcast.rules.clear();
    },
  });
  orders.connect(rules.broadcast()).process('unkeyed', {
    broadcast: { rules: broadcastState(z.string(), Rule) },
    // @ts-expect-error: the main side only reads
    processElement: (_, ctx) => ctx.broadcast.rules.remove('a'),
    // @ts-expect-error: there are no keys to visit
    processBroadcastElement: (_, ctx) => ctx.forEachKey(() => {}),
  });
  // @ts-expect-error: a broadcast can only be connected
  rules.broadcast().map(String);
}

export function windows() {
  const windowed = byTime.window(sliding('1h', '1m'), { late: outputTag('late', Order) });
  const sum = { accumulator: z.number(), create: () => 0 };
  const results = windowed.aggregate('sum', {
    ...sum,
    add: (total, order) => total + order.amount,
    merge: (a, b) => a + b,
    result(total, { key }, firing) {
      typeOf(key).is<number>();
      typeOf(firing).is<Firing>();
      return { total };
    },
  });
  recordOf(results).is<{ total: number }>();
  recordOf(windowed.aggregate('bare', { ...sum, add: (total) => total + 1 })).is<number>();
  recordOf(windowed.reduce('first', (a) => a)).is<Order>();
  recordOf(windowed.reduce('user', (a) => a, { result: (order) => order.user })).is<string>();
  windowed.process('all', { process: (records) => typeOf(records).is<Order[]>() });
  byUser.window(
    session((order) => {
      typeOf(order).is<Order>();
      return order.amount;
    }),
  );
  // @ts-expect-error: add gives an accumulator
  windowed.aggregate('wrong', { ...sum, add: (_, order) => order.user });
  // @ts-expect-error: a wrong tag for late orders
  byUser.window(tumbling('1m'), { late: ruleTag });
}

export function joins() {
  const late = outputTag<{ left: Order } | { right: Rule }>('late');
  const joined = byUser.intervalJoin(byName, { from: 0, to: '1m', late }).process('join', {
    processElement(order, rule, ctx, out: Collector<boolean>) {
      typeOf(order).is<Order>();
      typeOf(rule).is<Rule>();
      typeOf(ctx.key).is<string>();
      out.collect(order.amount > rule.limit);
    },
  });
  recordOf(joined).is<boolean>();
  // @ts-expect-error: the keys differ
  byTime.intervalJoin(byName, { from: 0, to: 1 });
  // @ts-expect-error: late records say which side they came from
  byUser.intervalJoin(byName, { from: 0, to: 1, late: ruleTag });
}

export function broadcastVariables() {
  const limits = job.broadcastVariable('limits', async () => [1, 2]);
  orders.map({ open: (runtime) => typeOf(runtime.broadcastVariable(limits)).is<number[]>(), map: (order) => order });
}

export async function harnesses(fn: KeyedProcessFunction<string, Order, Rule>) {
  const harness = await testFunction(fn, { keyBy: (order) => order.user });
  typeOf(harness.output()).is<Rule[]>();
  typeOf(harness.sideOutput(ruleTag)).is<Rule[]>();
  // @ts-expect-error: not an order
  harness.push('ada');
  const piece = await testStream((input: DataStream<Order>) => input.map((order) => order.at));
  typeOf(piece.output()).is<number[]>();
}
