import { formatTime } from '../../core/time.ts';

export interface SourceStatus {
  readonly uid: string;
  /** `waiting` is for a broadcast input, and `backedUp` for something slow after it. */
  readonly state: 'reading' | 'waiting' | 'backedUp' | 'idle' | 'ended';
  /** The sources that it waits for. */
  readonly waitsFor: readonly string[];
  /** The split that holds its watermark back, and where. There is none without watermarks. */
  readonly heldBy?: { readonly split: string; readonly watermark: number };
}

const BY_URGENCY: readonly SourceStatus['state'][] = ['waiting', 'backedUp', 'reading', 'idle', 'ended'];

/** One status for each source, from those of its subtasks. */
export function mergeStatuses(subtasks: readonly SourceStatus[]): SourceStatus[] {
  return Array.from(new Set(subtasks.map(({ uid }) => uid)), (uid) => {
    const own = subtasks.filter((status) => status.uid === uid);
    const state = BY_URGENCY.find((candidate) => own.some(({ state }) => state === candidate))!;
    return {
      uid,
      state,
      waitsFor: own.find((status) => status.state === state)!.waitsFor,
      heldBy: slowest(own)?.heldBy,
    };
  });
}

export function slowest(sources: readonly SourceStatus[]): SourceStatus | undefined {
  return sources.filter(({ heldBy }) => heldBy).sort((a, b) => a.heldBy!.watermark - b.heldBy!.watermark || 0)[0];
}

/** Whether the sentence below says anything of interest. */
export function isTimeHeld(sources: readonly SourceStatus[]): boolean {
  return sources.some(({ state, heldBy }) => heldBy || state === 'waiting' || state === 'idle');
}

/** Says in a sentence what keeps a job's time from advancing. */
export function describeHold(sources: readonly SourceStatus[]): string {
  const waiting = sources.find(({ state }) => state === 'waiting');
  if (waiting)
    return `Source "${waiting.uid}" waits for the broadcast source "${waiting.waitsFor.join('", "')}" to catch up.`;
  const last = slowest(sources);
  if (!last) {
    if (sources.every(({ state }) => state === 'ended')) return 'All inputs have ended.';
    return sources.every(({ state }) => state === 'ended' || state === 'idle')
      ? 'All inputs are idle.'
      : 'No input holds event time back.';
  }
  const { split, watermark } = last.heldBy!;
  const holder = `split "${split}" of source "${last.uid}"${last.state === 'backedUp' ? ', whose output is backed up' : ''}`;
  return watermark === -Infinity
    ? `Event time has not begun: there has been no record from ${holder}.`
    : `Event time is held at ${formatTime(watermark)} by ${holder}.`;
}
