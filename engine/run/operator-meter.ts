import { formatCount } from '../../core/units.ts';
import type { SubtaskReading } from '../runtime/pipeline.ts';
import type { OperatorStatus } from './reports.ts';

export const RATE_OVER_MS = 5000;
const MOST_LATE = 0.01;

/** Each worker's subtasks. */
type Readings = readonly (readonly SubtaskReading[])[];

const of = (label: string, readings: Readings) => readings.flat().filter((reading) => reading.label === label);
const sum = (subtasks: readonly SubtaskReading[], count: 'recordsIn' | 'recordsOut' | 'lateRecords') =>
  subtasks.reduce((total, subtask) => total + (subtask[count] ?? 0), 0);

/** Turns the readings of one attempt's subtasks into figures for each operator. */
export class OperatorMeter {
  private samples: { time: number; readings: Readings }[] = [];

  note(time: number, readings: Readings): void {
    this.samples = [...this.samples.filter((sample) => sample.time > time - RATE_OVER_MS), { time, readings }];
  }

  statuses(): OperatorStatus[] {
    const [first, last] = [this.samples[0], this.samples.at(-1)];
    return this.labels().map((label) => {
      const [before, now] = [of(label, first!.readings), of(label, last!.readings)];
      const rateOf = (count: 'recordsIn' | 'recordsOut') =>
        now[0]![count] === undefined
          ? undefined
          : (1000 * (sum(now, count) - sum(before, count))) / Math.max(1, last!.time - first!.time);
      const blocked = last!.readings.map((_, worker) =>
        this.samples.filter(({ readings }) => of(label, [readings[worker] ?? []])[0]?.isBlocked),
      );
      const watermarks = now.flatMap(({ watermark }) => watermark ?? []);
      return {
        ...{ label, uid: now[0]!.uid, inPerSecond: rateOf('recordsIn'), outPerSecond: rateOf('recordsOut') },
        backedUp: Math.max(...blocked.map(({ length }) => length)) / this.samples.length,
        watermark: watermarks.length > 0 ? Math.min(...watermarks) : undefined,
        stateBytes: now.flatMap(({ states }) => states).reduce((total, { bytes }) => total + bytes, 0),
      };
    });
  }

  lateWarnings(): string[] {
    return this.labels().flatMap((label) => {
      const subtasks = of(label, this.samples.at(-1)!.readings);
      const [late, all] = [sum(subtasks, 'lateRecords'), sum(subtasks, 'recordsIn')];
      if (late <= MOST_LATE * all || all === 0) return [];
      return `${((100 * late) / all).toFixed(1)}% of the records (${formatCount(late)}) came too late for ${label}. Raise maxDelay.`;
    });
  }

  private labels(): string[] {
    return [
      ...new Set(
        this.samples
          .at(-1)
          ?.readings.flat()
          .map(({ label }) => label),
      ),
    ];
  }
}
