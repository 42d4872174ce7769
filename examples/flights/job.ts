// Keeps score for each US airport: how every route does, and on which days the whole place ran late.
import { defineJob, fileSink, fileSource, type Job, listState, mapState, z } from 'drey';

const Flight = z.object({ date: z.date(), origin: z.string(), destination: z.string(), delay: z.int32() });
export const Tally = z.object({ flights: z.int32(), late: z.int32(), minutes: z.int32() });
const Meltdown = Tally.extend({ day: z.date() });
export const params = z.object({ input: z.string(), output: z.string() });

const DAY = 24 * 60 * 60 * 1000;
const startOfDay = (time: number) => time - (time % DAY);
const NO_FLIGHTS = { flights: 0, late: 0, minutes: 0 };

function plus(delay: number, { flights, late, minutes } = NO_FLIGHTS) {
  return { flights: flights + 1, late: late + (delay >= 15 ? 1 : 0), minutes: minutes + delay };
}

export default defineJob('flights', { params }, (job) => {
  const flights = flightsByOrigin(job);
  watchDays(flights).sink('alerts', fileSink(job.params.output));
  flights.process('airports', {
    // By destination. The TTL counts in the flights' own time: a route is forgotten a year after its last one.
    state: { routes: mapState(z.string(), Tally, { ttl: { after: '365d', clock: 'event' } }) },
    processElement({ destination, delay }, { state: { routes } }) {
      routes.put(destination, plus(delay, routes.get(destination)));
    },
  });
});

export function flightsByOrigin(job: Job<{ input: string }>) {
  return job
    .source('flights', fileSource(job.params.input, { schema: Flight }), {
      watermarks: { timestamp: (flight) => flight.date },
    })
    .keyBy((flight) => flight.origin);
}

export function watchDays(flights: ReturnType<typeof flightsByOrigin>) {
  return flights.process('delays', {
    state: {
      days: mapState(z.int(), Tally), // by the midnight that began it, until it is over
      meltdowns: listState(Meltdown),
    },
    emits: Meltdown.extend({ airport: z.string() }),

    processElement({ delay }, { state: { days }, timers, timestamp }) {
      const day = startOfDay(timestamp);
      days.put(day, plus(delay, days.get(day)));
      timers.registerEventTimeTimer(day + DAY - 1);
    },

    // The day is over. It was a meltdown if 100 flights or more were an hour late on average.
    onTimer(time, { key, state: { days, meltdowns } }, out) {
      const day = startOfDay(time);
      const tally = days.get(day) ?? NO_FLIGHTS;
      days.remove(day);
      if (tally.flights < 100 || tally.minutes / tally.flights < 60) return;
      const meltdown = { day: new Date(day), ...tally };
      meltdowns.add(meltdown);
      out.collect({ airport: key, ...meltdown });
    },
  });
}
