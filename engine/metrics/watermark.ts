import type { OperatorEnvironment } from '../runtime/operator.ts';

/** Both gauges are NaN until there is a watermark. */
export function reportWatermark({ hasEventTime, metrics, clock }: OperatorEnvironment, read: () => number): void {
  if (!hasEventTime) return;
  const watermark = () => (read() === -Infinity ? Number.NaN : read());
  metrics.gauge('watermark', watermark);
  metrics.gauge('watermarkLag', () => clock.now() - watermark());
}
