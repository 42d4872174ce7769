import type { SenderStatus } from './batch.ts';

interface Timed {
  readonly watermark: number;
  readonly status: SenderStatus;
}

/** The least watermark of the active inputs. With none active nothing holds time back, so it is the greatest of all. */
export function mergedWatermark(inputs: readonly Timed[]): number {
  let least = Infinity;
  let greatest = -Infinity;
  for (let index = 0; index < inputs.length; index++) {
    const { watermark, status } = inputs[index]!;
    if (status === 'active' && watermark < least) least = watermark;
    if (watermark > greatest) greatest = watermark;
  }
  return Math.min(least, greatest);
}
