import type { OperatorSummary, StateSummary } from '../../toolkit.ts';

/** Whether a row would be gone after a restore now: by the watermark under the event clock, and otherwise by the wall's. */
export function hasExpired({ watermark }: OperatorSummary, { ttl }: StateSummary, expiresAt: unknown): boolean {
  return (
    expiresAt instanceof Date &&
    expiresAt.getTime() <= (ttl?.clock === 'event' ? Number(watermark ?? -Infinity) : Date.now())
  );
}
