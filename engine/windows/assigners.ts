import { show } from '../../core/errors.ts';
import { type Duration, formatDuration, toMillis } from '../../core/time.ts';
import { checkFunction } from '../runtime/failure.ts';
import { checkOptions, invalidJob } from '../runtime/graph.ts';
import type { TimeDomain } from '../state/timer-store.ts';
import { Grid } from './grid.ts';

/** Says which windows a record belongs to. */
export type WindowAssigner<T = unknown> =
  | { readonly kind: 'aligned'; readonly grid: Grid; readonly clock: TimeDomain }
  | { readonly kind: 'session'; readonly gap: (record: T) => number; readonly clock: TimeDomain }
  | { readonly kind: 'count'; readonly grid: Grid };

export interface ClockOption {
  /** The default is `'event'`. */
  readonly clock?: TimeDomain;
}

export interface AlignedOptions extends ClockOption {
  /** Shifts the windows, which otherwise begin at 1970-01-01 00:00 UTC. Days in UTC+8 take `'-8h'`. */
  readonly offset?: Duration;
}

/** Windows of one size, each beginning where the last ends. */
export function tumbling(size: Duration, options?: AlignedOptions): WindowAssigner {
  return sliding(size, size, options);
}

/** Windows of one size, of which one begins every `step`. */
export function sliding(size: Duration, step: Duration, options: AlignedOptions = {}): WindowAssigner {
  checkOptions('A window', options, ['offset', 'clock']);
  const offset = toMillis(options.offset ?? 0, "A window's offset", -Infinity);
  const grid = new Grid(toMillis(size, "A window's size", 1), toMillis(step, "A window's step", 1), offset);
  return { kind: 'aligned', grid, clock: clockOf(options, 'event') };
}

/** A window for each burst of a key's records. It ends `gap` after its last record; a function gives each its own gap. */
export function session<T = unknown>(
  gap: Duration | ((record: T) => Duration),
  options: ClockOption = {},
): WindowAssigner<T> {
  checkOptions('A session', options, ['clock']);
  const clock = clockOf(options, 'event');
  const inMillis = (duration: Duration) => toMillis(duration, "A session's gap", 1);
  if (typeof gap === 'function') {
    checkFunction(gap, "A session's gap");
    return { kind: 'session', gap: (record) => inMillis(gap(record)), clock };
  }
  const millis = inMillis(gap);
  return { kind: 'session', gap: () => millis, clock };
}

/** After every `step` records of a key, a window of its last `size`. */
export function countWindow(size: number, step = size): WindowAssigner {
  for (const count of [size, step]) {
    if (!Number.isSafeInteger(count) || count < 1) {
      throw invalidJob(`A count window's size or step is ${show(count)}.`, 'Pass a whole number of records, from 1.');
    }
  }
  return { kind: 'count', grid: new Grid(size, step, -size) };
}

/** Windows can go on from saved ones only if this is the same. A session's gap may change. */
export function describeWindows(assigner: WindowAssigner<never>): string {
  if (assigner.kind === 'session') return `sessions in ${assigner.clock} time`;
  const { size, step, offset } = assigner.grid;
  if (assigner.kind === 'count') return `countWindow(${size}, ${step})`;
  const shape =
    size === step ? `tumbling(${formatDuration(size)})` : `sliding(${formatDuration(size)}, ${formatDuration(step)})`;
  return `${shape}${offset === 0 ? '' : ` offset by ${formatDuration(offset)}`} in ${assigner.clock} time`;
}

export function clockOf({ clock }: ClockOption, otherwise: TimeDomain): TimeDomain {
  if (clock === undefined || clock === 'event' || clock === 'processing') return clock ?? otherwise;
  throw invalidJob(`A window's clock is ${show(clock)}.`, "Write 'event' or 'processing'.");
}
