// What running a job and testing one have in common.
import { randomUUID } from 'node:crypto';
import type { SavedContents } from '../core/savepoint/model.ts';
import { type OperatorRestore, planRestore, type RestoreOptions, refusal } from '../core/savepoint/restore-plan.ts';
import type { Plan } from './api/job.ts';
import type { Graph } from './runtime/graph.ts';
import type { RunEnvironment } from './runtime/operator.ts';

export function restoresFor(
  graph: Graph,
  savepoint: SavedContents,
  options: RestoreOptions,
  now: number,
): ReadonlyMap<string, OperatorRestore> {
  const declared = graph.nodes.flatMap(({ uid, keyType, states }) =>
    uid === undefined ? [] : [{ uid, keyType, states }],
  );
  const { operators, problems } = planRestore(savepoint, declared, options, now);
  if (problems.length > 0) throw refusal(savepoint.path, problems);
  return operators;
}

export function environmentOf(
  { files, variables }: Plan,
  rest: Omit<RunEnvironment, 'files' | 'variables' | 'runId' | 'lateOutput'>,
): RunEnvironment {
  return { ...rest, files, variables, runId: randomUUID(), lateOutput: new Map() };
}
