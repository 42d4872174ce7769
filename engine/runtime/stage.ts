import type { SenderStatus } from '../exchange/batch.ts';
import { InputGate } from '../exchange/input-gate.ts';
import type { Outlet } from '../exchange/outlet.ts';
import type { MetricGroup } from '../metrics/metric-group.ts';
import { type Consumer, outputTo } from './fan-out.ts';
import type { Edge, Node } from './graph.ts';
import type { Layout } from './layout.ts';
import type { Operator, Output } from './operator.ts';
import type { SourceOperator } from './sources.ts';

/** What a pipeline does for a stage while it is put together. */
export interface StageWiring {
  readonly layout: Layout;
  metricsOf(node: Node): MetricGroup;
  notice(message: string): void;
  create(node: Node, output: Output): Operator;
  /** The way into the stage that begins with `to`. */
  connect(edge: Edge, to: Node): Outlet;
}

/** A tree of operators that call each other directly: from a source or a shuffle, up to the next shuffles and sinks. */
export class Stage {
  readonly gate: InputGate | undefined;
  readonly nodes: Node[] = [];
  /** It has passed a barrier, and does nothing until the other stages of its worker have too. */
  isHeld = false;
  /** As of its last step. */
  status: SenderStatus = 'active';
  /** Each after the one that feeds it. */
  private readonly operators: Operator[] = [];
  private readonly outlets: Outlet[] = [];
  private isCaughtUp = false;
  /** How the input has ended, and how far that has got: so many operators have finished, and the next may be draining. */
  private ending: SenderStatus | undefined;
  private finished = 0;
  private isDraining = false;

  constructor(
    head: Node,
    private readonly wiring: StageWiring,
  ) {
    const { operator, watermark } = this.build(head);
    if (head.inputs.length > 0)
      this.gate = new InputGate(operator, watermark, wiring.metricsOf(head).counter('recordsIn'));
  }

  /** Whether it should take no more input for now, because something that it feeds is full. */
  get isBlocked(): boolean {
    return this.operators.some((operator) => operator.isFull?.()) || this.outlets.some(({ isFull }) => isFull);
  }

  /** Whether all that came before a barrier has been handled. A source can pass one at any time. */
  get isAtBarrier(): boolean {
    return !this.isHeld && (this.gate?.isAligned ?? true) && !this.operators[0]!.isPaused?.();
  }

  /** Does what is due, and says whether anything was. `drains` says what the end of a source's input means. */
  step(drains: boolean): boolean {
    if (this.isHeld) return false;
    const { isBlocked, status, isCaughtUp } = this;
    let worked = this.gate?.step(isBlocked) ?? false;
    for (const [index, operator] of this.operators.entries()) {
      if (!operator.relieve?.() && index >= this.finished && operator.step?.(isBlocked)) worked = true;
    }
    const input = this.inputStatus(drains);
    if (input === 'ended' || input === 'drained') worked = this.finish(input) || worked;
    const isBusy = this.operators.some((operator, index) => index >= this.finished && operator.isBusy?.());
    this.status = isBusy ? 'active' : input;
    this.isCaughtUp ||= !isBusy && (this.gate ?? this.source).isCaughtUp();
    this.flush(false);
    return worked || this.status !== status || this.isCaughtUp !== isCaughtUp;
  }

  flush(all: boolean): void {
    if (!this.isHeld) for (const outlet of this.outlets) outlet.flush(this.status, this.isCaughtUp, all);
  }

  passBarrier(): void {
    this.flush(true);
    for (const outlet of this.outlets) outlet.sendBarrier();
    this.gate?.passBarrier();
    this.isHeld = true;
  }

  nextStepAt(): number {
    const { isBlocked } = this;
    const stepped = this.isHeld ? [] : this.operators.slice(this.finished);
    return Math.min(...stepped.map((operator) => operator.nextStepAt?.(isBlocked) ?? Infinity));
  }

  private get source(): SourceOperator {
    return this.operators[0] as SourceOperator;
  }

  private inputStatus(drains: boolean): SenderStatus {
    if (this.gate) return this.gate.status();
    if (this.source.hasEnded()) return drains ? 'drained' : 'ended';
    return this.source.laggard() ? 'active' : 'idle';
  }

  /** Finishes the operators in order, each once it waits for nothing. A stage that has ended may still be drained. */
  private finish(ending: SenderStatus): boolean {
    if (ending !== this.ending) [this.ending, this.finished] = [ending, 0];
    let worked = false;
    for (let next: Operator | undefined; (next = this.operators[this.finished]) && !next.isBusy?.(); worked = true) {
      this.isDraining = ending === 'drained' && !this.isDraining;
      if (this.isDraining) next.drain?.();
      else this.finished++;
    }
    return worked;
  }

  private build(node: Node): { operator: Operator; watermark: Output['watermark'] } {
    const { wiring } = this;
    const position = this.nodes.push(node) - 1;
    const consumers = wiring.layout.graph.consumers(node).map(({ edge, to }) => this.consumer(edge, to));
    const output = outputTo(consumers, wiring.metricsOf(node).counter('recordsOut'), (tag) =>
      wiring.notice(`Nothing reads side output "${tag}" of ${node.label}, so its records are discarded.`),
    );
    const operator = (this.operators[position] = wiring.create(node, output));
    return { operator, watermark: operator.watermark?.bind(operator) ?? output.watermark };
  }

  private consumer(edge: Edge, to: Node): Consumer {
    const tag = edge.tag?.name;
    if (this.wiring.layout.startsStage(to)) {
      const outlet = this.wiring.connect(edge, to);
      this.outlets.push(outlet);
      return { tag, emit: outlet.emit, watermark: (time) => void (outlet.time = time) };
    }
    const recordsIn = this.wiring.metricsOf(to).counter('recordsIn');
    const { operator, watermark } = this.build(to);
    return { tag, emit: operator.inputs[0]!, watermark, recordsIn };
  }
}
