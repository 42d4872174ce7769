import { Code } from '../../core/codegen.ts';
import { compileCopyAny } from '../../core/schema/copy.ts';
import type { Counter } from '../metrics/instruments.ts';
import type { MetricGroup } from '../metrics/metric-group.ts';
import type { SenderStatus } from './batch.ts';
import type { Edge, Graph, Node } from './graph.ts';
import { InputGate } from './input-gate.ts';
import type { Emit, Operator, Output } from './operator.ts';
import type { Outlet } from './outlet.ts';
import type { SourceOperator } from './sources.ts';

/** What a host does for a stage while it is put together. */
export interface StageWiring {
  readonly graph: Graph;
  metricsOf(node: Node): MetricGroup;
  notice(message: string): void;
  create(node: Node, output: Output): Operator;
  /** The way into the stage that begins with `to`. */
  connect(edge: Edge, to: Node): Outlet;
}

/** One receiver of an operator's output. */
interface Consumer extends Omit<Output, 'side'> {
  readonly tag: string | undefined;
  /** Absent where the receiver's own stage does the counting. */
  readonly recordsIn?: Counter;
}

export function startsStage({ inputs }: Node): boolean {
  return inputs.length !== 1 || inputs[0]!.route.kind !== 'forward';
}

/** A tree of operators that call each other directly: from a source or a shuffle, up to the next shuffles and sinks. */
export class Stage {
  readonly gate: InputGate | undefined;
  /** Each after the one that feeds it. */
  private readonly operators: Operator[] = [];
  private readonly outlets: Outlet[] = [];
  private finishedOperators = 0;

  constructor(
    head: Node,
    private readonly wiring: StageWiring,
  ) {
    const { operator, watermark } = this.build(head);
    if (head.inputs.length > 0)
      this.gate = new InputGate(operator, watermark, wiring.metricsOf(head).counter('recordsIn'));
  }

  get isFinished(): boolean {
    return this.finishedOperators === this.operators.length;
  }

  /** Does what is due and sends on all that came of it. `drains` says what the end of the input means. */
  step(drains: boolean): boolean {
    const input = this.inputStatus();
    let worked = false;
    for (const operator of this.operators.slice(this.finishedOperators)) if (operator.step?.()) worked = true;
    while (input === 'ended' && !this.isFinished && !this.operators[this.finishedOperators]!.isBusy?.()) {
      if (drains) this.operators[this.finishedOperators]!.drain?.();
      this.finishedOperators++;
      worked = true;
    }
    const isIdle = input === 'idle' && !this.operators.some((operator) => operator.isBusy?.());
    for (const outlet of this.outlets) outlet.flush(this.isFinished ? 'ended' : isIdle ? 'idle' : 'active');
    return worked;
  }

  nextStepAt(): number {
    return Math.min(
      ...this.operators.slice(this.finishedOperators).map((operator) => operator.nextStepAt?.() ?? Infinity),
    );
  }

  private inputStatus(): SenderStatus {
    if (this.gate) return this.gate.status();
    const source = this.operators[0] as SourceOperator;
    return source.hasEnded() ? 'ended' : source.laggard() ? 'active' : 'idle';
  }

  private build(node: Node): { operator: Operator; watermark: Output['watermark'] } {
    const position = this.operators.length++;
    const consumers = this.wiring.graph.consumers(node).map(({ edge, to }) => this.consumer(edge, to));
    const output = outputTo(consumers, this.wiring.metricsOf(node).counter('recordsOut'), (tag) =>
      this.wiring.notice(`Nothing reads side output "${tag}" of ${node.label}, so its records are discarded.`),
    );
    const operator = (this.operators[position] = this.wiring.create(node, output));
    return { operator, watermark: operator.watermark?.bind(operator) ?? output.watermark };
  }

  private consumer(edge: Edge, to: Node): Consumer {
    const tag = edge.tag?.name;
    if (startsStage(to)) {
      const outlet = this.wiring.connect(edge, to);
      this.outlets.push(outlet);
      return { tag, emit: outlet.emit, watermark: (time) => outlet.watermark(time) };
    }
    const recordsIn = this.wiring.metricsOf(to).counter('recordsIn');
    const { operator, watermark } = this.build(to);
    return { tag, emit: operator.inputs[0]!, watermark, recordsIn };
  }
}

function outputTo(consumers: readonly Consumer[], recordsOut: Counter, onUnread: (tag: string) => void): Output {
  const emitTo = (tag: string | undefined) =>
    fanOut(
      consumers.filter((consumer) => consumer.tag === tag),
      recordsOut,
    );
  const sideTo = (tag: string) => {
    if (!consumers.some((consumer) => consumer.tag === tag)) onUnread(tag);
    return emitTo(tag);
  };
  const sides = new Map<string, Emit>();
  return {
    emit: emitTo(undefined),
    side: (tag) => sides.get(tag) ?? sides.set(tag, sideTo(tag)).get(tag)!,
    watermark: toAll(consumers.map(({ watermark }) => watermark)),
  };
}

/** Every consumer but the last gets a copy, so that none sees another's changes. So does the last of a side output. */
function fanOut(consumers: readonly Consumer[], recordsOut: Counter): Emit {
  const code = new Code();
  const calls = consumers.map(({ emit, recordsIn, tag }, index) => {
    const record =
      index < consumers.length - 1 || tag !== undefined ? `${code.ref(compileCopyAny())}(record)` : 'record';
    return `${recordsIn ? `${code.ref(recordsIn)}.count++;` : ''} ${code.ref(emit)}(${record}, timestamp);`;
  });
  return code.compile(`(record, timestamp) => { ${code.ref(recordsOut)}.count++; ${calls.join(' ')} }`);
}

function toAll(listeners: readonly Output['watermark'][]): Output['watermark'] {
  if (listeners.length === 1) return listeners[0]!;
  return (time) => {
    for (const listener of listeners) listener(time);
  };
}
