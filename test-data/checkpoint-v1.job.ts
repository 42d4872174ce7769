// The job that wrote checkpoint-v1. It was stopped by "drey stop checkpoint-v1" between its second and third round of:
//   drey run checkpoint-v1.job.ts --param pause=3000 --checkpoint-dir . --checkpoint-interval 1s --retain 1
// That folder is never written again. It proves that later versions of drey still resume from a checkpoint of format 1.
import { setTimeout } from 'node:timers/promises';
import { defineJob, listState, type Source, tumbling, valueState, z } from 'drey';

export const USERS = Array.from({ length: 20 }, (_, index) => `user ${index}`);

const visits = (users: string[], at: number, leaves = false) => users.map((user) => ({ user, at, leaves }));

/** The second round replaces and removes a few rows of the first, which stay in their chunks as dead rows. */
const ROUNDS = [
  visits(USERS, 1000),
  [...visits(USERS.slice(0, 4), 2000), ...visits(USERS.slice(4, 6), 2000, true)],
  visits(USERS, 3000),
];

function rounds(pause: number): Source<(typeof ROUNDS)[0][0], number> {
  return {
    position: z.int32(),
    splits: () => ['rounds'],
    open: (_, next = 0, { signal }) => ({
      async read() {
        if (next > 0) await setTimeout(pause, undefined, { signal });
        return next < ROUNDS.length ? { records: ROUNDS[next]!, position: ++next } : undefined;
      },
    }),
  };
}

export default defineJob('checkpoint-v1', { parallelism: 2, params: z.object({ pause: z.int().default(0) }) }, (job) => {
  const byUser = job
    .source('rounds', rounds(job.params.pause), { watermarks: { timestamp: (visit) => visit.at } })
    .keyBy((visit) => visit.user);
  byUser.process('users', {
    state: { count: valueState(z.int32()), times: listState(z.int(), { ttl: { after: '1h', clock: 'event' } }) },
    processElement({ at, leaves }, { state, timers }) {
      if (leaves) {
        state.count.clear();
        state.times.clear();
        timers.deleteEventTimeTimer(60_000);
        return;
      }
      state.count.update((state.count.value() ?? 0) + 1);
      state.times.add(at);
      timers.registerEventTimeTimer(60_000);
    },
    onTimer() {},
  });
  byUser
    .window(tumbling('1m'), { late: 'drop' })
    .aggregate('minutes', { accumulator: z.int32(), create: () => 0, add: (count) => count + 1 });
});
