// Tells when each device comes online and when its heartbeats stop. Shows a side output: low batteries leave the same
// operator as a second stream, with a type and a sink of their own.
//
//   npx drey run examples/device-heartbeats.ts
import { defineJob, generatorSource, outputTag, valueState, z } from 'drey';

const Status = z.object({ device: z.string(), status: z.enum(['online', 'offline']), time: z.int() });
const Device = z.object({ deadline: z.int(), isLow: z.boolean() });
export const lowBattery = outputTag('low-battery', z.object({ device: z.string(), battery: z.int32() }));

const TIMEOUT = 30_000;
const LOW_PERCENT = 20;

/** Each device beats every 10 seconds. device-2 is silent from 20 s to 80 s, and device-3 runs its battery down. */
function heartbeat(i: number) {
  const [device, beat] = [`device-${(i % 3) + 1}`, Math.floor(i / 3)];
  if (device === 'device-2' && beat > 2 && beat < 8) return undefined;
  return { device, time: beat * 10_000, battery: device === 'device-3' ? 30 - 3 * beat : 90 };
}

export default defineJob('device-heartbeats', (job) => {
  const statuses = job
    .source('heartbeats', generatorSource({ count: 30, generate: heartbeat }), {
      watermarks: { timestamp: (beat) => beat.time },
    })
    .keyBy((beat) => beat.device)
    .process('monitor', {
      state: { known: valueState(Device) },
      emits: Status,

      processElement({ device, time, battery }, ctx, out) {
        const before = ctx.state.known.value();
        if (before) ctx.timers.deleteEventTimeTimer(before.deadline);
        else out.collect({ device, status: 'online', time });

        const isLow = battery < LOW_PERCENT;
        if (isLow && !before?.isLow) ctx.output(lowBattery, { device, battery });

        const deadline = Math.max(time + TIMEOUT, before?.deadline ?? 0);
        ctx.state.known.update({ deadline, isLow });
        ctx.timers.registerEventTimeTimer(deadline);
      },

      onTimer(time, ctx, out) {
        ctx.state.known.clear();
        // The end of the input fires every timer, but does not mean that the devices have gone.
        if (ctx.timers.currentWatermark() !== Infinity) out.collect({ device: ctx.key, status: 'offline', time });
      },
    });

  statuses.sink('print', {
    write: ({ device, status, time }) => console.log(`${device} is ${status} at ${time / 1000} s`),
  });
  statuses.sideOutput(lowBattery).sink('maintenance', {
    write: ({ device, battery }) => console.log(`${device} needs a new battery: ${battery}% left`),
  });
});
