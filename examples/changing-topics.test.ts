import { defineJob } from 'drey';
import { testJob } from 'drey/testing';
import { expect, test } from 'vitest';
import { topicSource } from './changing-topics.ts';

/** Really reads `logs`, a list of messages for each topic, under the harness's clock. */
async function reading(logs, from) {
  const broker = {
    topics: async () => Object.keys(logs),
    fetch: async (topic, offset) => logs[topic]?.slice(offset) ?? [],
    isClosed: () => false,
  };
  const job = defineJob('reader', (job) => job.source('topics', topicSource(broker)).sink('seen', { write() {} }));
  const harness = await testJob(job, { realSources: ['topics'], from });
  const seen = async () => {
    for (let round = 0; round < 3; round++) {
      harness.advanceClock('1s');
      await harness.settle();
    }
    return harness.output('seen').map(({ text }) => text);
  };
  return { harness, seen };
}

test('a new topic is found, and each goes on from its saved position, even one that had gone', async () => {
  const logs = { a: ['a0', 'a1'] };
  const first = await reading(logs);
  expect(await first.seen()).toEqual(['a0', 'a1']);
  delete logs.a;
  logs.b = ['b0'];
  expect(await first.seen()).toEqual(['a0', 'a1', 'b0']);

  const second = await reading({ a: ['a0', 'a1', 'a2'], b: ['b0', 'b1'] }, await first.harness.snapshot());
  expect((await second.seen()).sort()).toEqual(['a2', 'b1']);
});
