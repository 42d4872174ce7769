// The next version of job.ts. A route counts the flights that were on time, and is forgotten after 30 days without any.
import { defineJob, fileSink, mapState, migrator, z } from 'drey';
import { flightsByOrigin, params, Tally, watchDays } from './job.ts';

const Score = z.object({ flights: z.int32(), onTime: z.int32() });
const routes = mapState(z.string(), Score, {
  ttl: { after: '30d', clock: 'event' },
  version: 2,
  migrateFrom: { 1: migrator(Tally, ({ flights, late }) => ({ flights, onTime: flights - late })) },
});

export default defineJob('flights', { params }, (job) => {
  const flights = flightsByOrigin(job);
  watchDays(flights).sink('alerts', fileSink(job.params.output));
  flights.process('airports', {
    state: { routes },
    processElement({ destination, delay }, { state }) {
      const { flights, onTime } = state.routes.get(destination) ?? { flights: 0, onTime: 0 };
      state.routes.put(destination, { flights: flights + 1, onTime: onTime + (delay < 15 ? 1 : 0) });
    },
  });
});
