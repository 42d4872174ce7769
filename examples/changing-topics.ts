// Reads a broker whose topics come and go. Shows a source of one's own: each topic is a split, the list of splits is
// asked for again and again, and drey keeps each one's position, so a topic that returns goes on where it left off.
//
//   npx drey run examples/changing-topics.ts
import { defineJob, type Source, z } from 'drey';

const Message = z.object({ topic: z.string(), offset: z.int(), text: z.string() });

export interface Broker {
  topics(): Promise<string[]>;
  /** The messages from `offset` on, of which there may be none yet. */
  fetch(topic: string, offset: number): Promise<string[]>;
  isClosed(): boolean;
}

export function topicSource(broker: Broker): Source<z.infer<typeof Message>, { offset: number }> {
  return {
    schema: Message,
    position: z.object({ offset: z.int() }),
    discoverEvery: 250,
    splits: () => broker.topics(),
    isComplete: () => broker.isClosed(),
    open(topic, position, { runtime }) {
      let offset = position?.offset ?? 0;
      runtime.logger.info(`Reading ${topic} from offset ${offset}`);
      return {
        // An empty batch means "nothing yet", and drey asks again shortly.
        async read() {
          const records = (await broker.fetch(topic, offset)).map((text, i) => ({ topic, offset: offset + i, text }));
          offset += records.length;
          return records.length === 0 && broker.isClosed() ? undefined : { records, position: { offset } };
        },
      };
    },
  };
}

/** Moves on a step each time that it is asked for its topics. */
function pretendBroker(): Broker {
  const steps: Record<string, string[]>[] = [
    { orders: ['o1', 'o2'] },
    { orders: ['o1', 'o2'], refunds: ['r1'] },
    { orders: ['o1', 'o2', 'o3'] },
    { orders: ['o1', 'o2', 'o3'], refunds: ['r1', 'r2'] },
  ];
  let step = -1;
  return {
    topics: async () => Object.keys(steps[++step]!),
    fetch: async (topic, offset) => steps[step]![topic]?.slice(offset) ?? [],
    isClosed: () => step === steps.length - 1,
  };
}

export default defineJob('changing-topics', (job) => {
  job
    .source('topics', topicSource(pretendBroker()))
    .sink('print', { write: ({ topic, offset, text }) => console.log(`${topic}[${offset}]: ${text}`) });
});
