import { expect, test } from 'vitest';
import { defineJob, listState, migrator, valueState, z } from '../../index.ts';
import { check } from '../../toolkit.ts';
import { saved } from './tools.fixture.ts';

test('a check gives a verdict on every state, lists all problems, and opens no source or sink', async () => {
  const number = valueState(z.int32());
  const names = ['same', 'wider', 'newer', 'retyped', 'relisted', 'gone', 'unwanted'];
  const from = await saved({
    state: Object.fromEntries(names.map((name) => [name, number])),
    visit: (ctx) => names.map((name) => ctx.state[name].update(1)),
  });
  const calls = [];
  const note = () => void calls.push('called');
  const state = {
    same: number,
    wider: valueState(z.bigint()),
    newer: valueState(z.string(), { version: 2, migrateFrom: { 1: migrator(z.int32(), note) } }),
    retyped: valueState(z.string()),
    relisted: listState(z.int32()),
    added: listState(z.date()),
  };
  const job = defineJob('test', { params: z.object({ input: z.string() }) }, (job) => {
    job
      .source('in', { position: z.object({ next: z.int() }), splits: note, open: note })
      .keyBy(String)
      .process('op', { state, open: note, processElement: note })
      .sink('out', { open: note, write: note });
  });
  const { ok, states, problems } = await check(from, { job, drop: ['op.unwanted'] });
  expect(Object.fromEntries(states.map(({ state, verdict }) => [state, verdict]))).toEqual({
    positions: 'restores',
    same: 'restores',
    wider: 'evolves',
    newer: 'migrates',
    retyped: 'refused',
    relisted: 'refused',
    gone: 'lost',
    unwanted: 'dropped',
    added: 'starts empty',
  });
  expect(problems.map(({ message }) => /"op\.(\w+)"/.exec(message)[1])).toEqual(['retyped', 'relisted', 'gone']);
  expect([ok, calls]).toEqual([false, []]);
});
