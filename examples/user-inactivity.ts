// Reports each user who has done nothing for 30 minutes. Shows event time, watermarks that allow for disorder, and a
// timer that is moved by each action. The end of the input fires the timers that are left.
//
//   npx drey run examples/user-inactivity.ts
import { arraySource, defineJob, valueState, z } from 'drey';

const Visit = z.object({ lastSeen: z.int(), actions: z.int32() });
const TIMEOUT = 30 * 60_000;

const at = (time: string) => Date.parse(`2025-03-01T${time}Z`);
const clock = (time: number) => new Date(time).toISOString().slice(11, 16);

const ACTIONS = [
  { user: 'u1', time: at('09:00') },
  { user: 'u2', time: at('09:05') },
  { user: 'u1', time: at('09:20') },
  { user: 'u1', time: at('09:18') }, // out of order
  { user: 'u3', time: at('10:00') },
  { user: 'u2', time: at('10:10') },
];

export default defineJob('user-inactivity', (job) => {
  job
    .source('actions', arraySource(ACTIONS), {
      watermarks: { timestamp: (action) => action.time, maxDelay: '5m' },
    })
    .keyBy((action) => action.user)
    .process('inactivity', {
      state: { visit: valueState(Visit) },
      emits: Visit.extend({ user: z.string() }),

      processElement({ user, time }, { state, timers }, out) {
        let visit = state.visit.value();
        if (visit) timers.deleteEventTimeTimer(visit.lastSeen + TIMEOUT);
        // The watermark trails the records, so a user can be back before their timer has fired.
        if (visit && time >= visit.lastSeen + TIMEOUT) {
          out.collect({ user, ...visit });
          visit = undefined;
        }
        const lastSeen = Math.max(time, visit?.lastSeen ?? time);
        state.visit.update({ lastSeen, actions: (visit?.actions ?? 0) + 1 });
        timers.registerEventTimeTimer(lastSeen + TIMEOUT);
      },

      onTimer(_time, { key, state }, out) {
        const visit = state.visit.value();
        state.visit.clear();
        if (visit) out.collect({ user: key, ...visit });
      },
    })
    .sink('print', {
      write: ({ user, lastSeen, actions }) =>
        console.log(`${user} went quiet at ${clock(lastSeen)}, actions: ${actions}`),
    });
});
