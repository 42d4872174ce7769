import { columnToNumbers } from '../columns/numbers.ts';
import { columnToTexts } from '../columns/text.ts';
import type { OperatorInfo, SavedState } from '../savepoint/model.ts';
import { clockOf } from '../savepoint/stamps.ts';
import { tableOf } from '../savepoint/state-tables.ts';
import type { Ttl } from '../state/ttl.ts';
import { chunksOf, type ToolOptions } from './task.ts';

/** As in a job, clean-up by the event clock must not remove what an overdue timer will still see. */
export async function cleanUpTime(
  operator: OperatorInfo<SavedState>,
  ttl: Ttl,
  now: number,
  options: ToolOptions,
): Promise<number> {
  let time = clockOf(operator, ttl, now);
  const timers = ttl.clock === 'event' && operator.states.find(({ kind }) => kind === 'timers');
  for await (const chunk of timers ? chunksOf(tableOf(operator, timers), 'Reading', options) : []) {
    const { columns } = chunk.read();
    const times = columnToNumbers('date', columns.timestamp!);
    let domains: string[] | undefined;
    for (let row = 0; row < times.length; row++)
      if (times[row]! < time && (domains ??= columnToTexts(columns.domain!))[row] === 'event') time = times[row]!;
  }
  return time;
}
