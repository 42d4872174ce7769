import type { Clock } from '../../core/time.ts';
import { checkFunction } from '../runtime/failure.ts';
import { checkName, invalidJob } from '../runtime/graph.ts';
import { Counter, Histogram, type HistogramReading, Meter, type MeterReading } from './instruments.ts';

type Reading =
  | { readonly kind: 'counter' | 'gauge'; readonly value: number }
  | { readonly kind: 'histogram'; readonly value: HistogramReading }
  | { readonly kind: 'meter'; readonly value: MeterReading };

/** One metric of one subtask, at one moment. */
export type Metric = Reading & {
  readonly operator: string;
  readonly subtask: number;
  /** The names of its groups and its own, joined by dots. */
  readonly name: string;
  readonly labels: Readonly<Record<string, string>>;
};

/** Stops a label that takes its values from the records from using up the memory. */
const MAX_METRICS = 10_000;

/** The metrics of one subtask. */
export class MetricRegistry {
  private readonly entries = new Map<string, Omit<Metric, 'operator' | 'subtask' | 'value'> & Registered<unknown>>();

  constructor(readonly clock: Clock) {}

  /** The instrument that has this name and these labels; `create` makes it the first time. */
  register<T>(kind: Metric['kind'], name: string, labels: Metric['labels'], create: () => Registered<T>): T {
    const id = JSON.stringify([name, labels]);
    const entry = this.entries.get(id) ?? { kind, name, labels, ...create() };
    if (entry.kind !== kind) {
      throw invalidJob(
        `metric "${name}" is a ${entry.kind} already, so it cannot be a ${kind}.`,
        'Choose another name.',
      );
    }
    if (this.entries.set(id, entry).size > MAX_METRICS) {
      throw invalidJob(
        `metric "${name}" is one more than the ${MAX_METRICS} that an operator may have.`,
        'Count what varies with the records in state, not in labels.',
      );
    }
    return entry.instrument as T;
  }

  peek(name: string, labels: Metric['labels']): Metric['value'] | undefined {
    return this.entries.get(JSON.stringify([name, labels]))?.read();
  }

  read(operator: string, subtask: number): Metric[] {
    return Array.from(
      this.entries.values(),
      ({ kind, name, labels, read }) => ({ operator, subtask, name, labels, kind, value: read() }) as Metric,
    );
  }
}

interface Registered<T> {
  readonly instrument: T;
  read(): Metric['value'];
}

/** Asking twice for one name gives the same metric. Metrics are not saved: each run begins at zero. */
export class MetricGroup {
  constructor(
    private readonly registry: MetricRegistry,
    private readonly prefix = '',
    private readonly labels: Metric['labels'] = {},
  ) {}

  /** With a `value`, the group is a label; without, it is a part of the names within it. */
  addGroup(name: string, value?: string): MetricGroup {
    checkName(name, "a metric group's name", "addGroup('name')");
    return value === undefined
      ? new MetricGroup(this.registry, `${this.prefix}${name}.`, this.labels)
      : new MetricGroup(this.registry, this.prefix, { ...this.labels, [name]: String(value) });
  }

  counter(name: string): Counter {
    return this.add(
      'counter',
      name,
      () => new Counter(),
      ({ count }) => count,
    );
  }

  /** `read` is called whenever the metrics are. */
  gauge(name: string, read: () => number): void {
    checkFunction(read, `Gauge "${name}"`);
    this.add(
      'gauge',
      name,
      () => read,
      (first) => first(),
    );
  }

  histogram(name: string): Histogram {
    return this.add(
      'histogram',
      name,
      () => new Histogram(),
      (histogram) => histogram.read(),
    );
  }

  meter(name: string): Meter {
    return this.add(
      'meter',
      name,
      () => new Meter(this.registry.clock),
      (meter) => meter.read(),
    );
  }

  /** The value of a counter or a gauge, if there is one of this name. */
  peek(name: string): number | undefined {
    const value = this.registry.peek(this.prefix + name, this.labels);
    return typeof value === 'number' && !Number.isNaN(value) ? value : undefined;
  }

  private add<T>(kind: Metric['kind'], name: string, create: () => T, read: (instrument: T) => Metric['value']): T {
    checkName(name, "a metric's name", `${kind}('name')`);
    return this.registry.register(kind, this.prefix + name, this.labels, () => {
      const instrument = create();
      return { instrument, read: () => read(instrument) };
    });
  }
}
