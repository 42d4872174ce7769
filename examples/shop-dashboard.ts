// Counts each shop's page views and unique visitors, hour by hour. Shows tumbling event-time windows, an aggregate that
// keeps one accumulator for each window, and a side output for views that come after their window has closed.
//
//   npx drey run examples/shop-dashboard.ts
import { defineJob, generatorSource, outputTag, tumbling, z } from 'drey';

const View = z.object({ shop: z.string(), user: z.string(), time: z.int() });
const Traffic = z.object({ views: z.int32(), visitors: z.set(z.string()) });
const late = outputTag('late', View);

const OPENING = Date.parse('2025-03-01T09:00Z');
const clock = (time: number) => new Date(time).toISOString().slice(11, 16);

/** A view a minute for three hours, of which every third is in the toy shop. Then one from 09:30 turns up. */
function view(i: number) {
  const minute = i < 180 ? i : 30;
  const crowd = 5 + 6 * Math.floor(minute / 60);
  return { shop: i % 3 === 0 ? 'toys' : 'books', user: `u${i % crowd}`, time: OPENING + minute * 60_000 };
}

export default defineJob('shop-dashboard', (job) => {
  const hours = job
    .source('views', generatorSource({ count: 181, generate: view, schema: View }), {
      watermarks: { timestamp: ({ time }) => time, maxDelay: '1m' },
    })
    .keyBy(({ shop }) => shop)
    .window(tumbling('1h'), { late })
    .aggregate('traffic', {
      accumulator: Traffic,
      create: () => ({ views: 0, visitors: new Set<string>() }),
      add: ({ views, visitors }, { user }) => ({ views: views + 1, visitors: visitors.add(user) }),
      result: ({ views, visitors }, { key, start }) => ({ shop: key, start, views, visitors: visitors.size }),
    });

  hours.sink('print', {
    write: ({ shop, start, views, visitors }) =>
      console.log(`${clock(start)} ${shop}: ${views} views by ${visitors} visitors`),
  });
  hours.sideOutput(late).sink('missed', {
    write: ({ shop, time }) => console.log(`Too late to count: a view of ${shop} at ${clock(time)}`),
  });
});
