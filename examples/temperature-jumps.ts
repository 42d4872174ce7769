// Warns when a sensor's temperature changes sharply from one reading to the next. Shows value state, of which each
// key has its own, in a rich flatMap, and a parameter with a default (try --param threshold=2).
//
//   npx drey run examples/temperature-jumps.ts
import { arraySource, defineJob, valueState, z } from 'drey';

const Jump = z.object({ sensor: z.string(), from: z.number(), to: z.number() });
const params = z.object({ threshold: z.number().positive().default(10) });

const READINGS = [
  { sensor: 'sensor-1', celsius: 20.5 },
  { sensor: 'sensor-2', celsius: 64 },
  { sensor: 'sensor-1', celsius: 23 },
  { sensor: 'sensor-2', celsius: 65.5 },
  { sensor: 'sensor-1', celsius: 38.5 },
  { sensor: 'sensor-2', celsius: 41 },
  { sensor: 'sensor-1', celsius: 39 },
];

export default defineJob('temperature-jumps', { params }, (job) => {
  job
    .source('readings', arraySource(READINGS))
    .keyBy((reading) => reading.sensor)
    .flatMap('jumps', {
      state: { last: valueState(z.number()) },
      emits: Jump,
      flatMap({ sensor, celsius }, { state }, out) {
        const last = state.last.value();
        state.last.update(celsius);
        if (last !== undefined && Math.abs(celsius - last) > job.params.threshold) {
          out.collect({ sensor, from: last, to: celsius });
        }
      },
    })
    .sink('print', { write: ({ sensor, from, to }) => console.log(`${sensor} jumped from ${from} °C to ${to} °C`) });
});
