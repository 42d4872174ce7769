import { defineJob, runJob } from 'drey';
import { expect, test } from 'vitest';
import { scratch } from '../core/scratch.fixture.ts';
import job, { topicSource } from './changing-topics.ts';
import { start } from './examples.fixture.ts';

/** Reads `logs`, a list of messages for each topic, until `last`. A harness would replace the source, so this runs it. */
async function readUntil(last, logs, options, onMessage = () => {}) {
  const broker = {
    topics: async () => Object.keys(logs),
    fetch: async (topic, offset) => logs[topic]?.slice(offset) ?? [],
  };
  const stop = new AbortController();
  const seen = [];
  const write = ({ topic, offset, text }) => {
    seen.push(`${topic} ${offset} ${text}`);
    onMessage(text);
    if (text === last) stop.abort();
  };
  const reader = defineJob('reader', (job) => job.source('topics', topicSource(broker)).sink('seen', { write }));
  await runJob(reader, { ...options, signal: stop.signal, onLog() {}, onNotice() {} });
  return seen;
}

test('a new topic is found, and each goes on from its saved position, even one that had gone', async () => {
  const at = scratch();
  const logs = { a: ['a0', 'a1'] };
  const swapTopics = (text) => {
    if (text !== 'a1') return;
    delete logs.a;
    logs.b = ['b0'];
  };
  const first = await readUntil('b0', logs, { savepoint: at('saved'), checkpointDir: at('first') }, swapTopics);
  expect(first).toEqual(['a 0 a0', 'a 1 a1', 'b 0 b0']);

  const later = { a: ['a0', 'a1', 'a2'], b: ['b0'] };
  const addToB = (text) => text === 'a2' && later.b.push('b1');
  const second = await readUntil('b1', later, { from: at('saved'), drain: true, checkpointDir: at('second') }, addToB);
  expect(second).toEqual(['a 2 a2', 'b 1 b1']);
});

test('the job prints what its source gives', async () => {
  const run = await start(job);
  run.push('topics', { topic: 'a', offset: 0, text: 'a0' });
  expect(run.output('print')).toEqual([{ topic: 'a', offset: 0, text: 'a0' }]);
});
