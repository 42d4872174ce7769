import { Code } from '../../core/codegen.ts';
import { compileCopyAny } from '../../core/schema/copy.ts';
import type { Channel, SenderStatus } from './batch.ts';
import type { Edge, Node } from './graph.ts';
import { InputGate } from './input-gate.ts';
import type { Emit, Operator, Output } from './operator.ts';
import { Outlet } from './outlet.ts';

/** The head of a stage that reads a source. */
export interface SourceOperator extends Operator {
  /** Emits some records, if it has any. */
  poll(): boolean;
  nextPollAt(): number;
  status(): SenderStatus;
  /** Reads no more. */
  end(): void;
  readonly recordsRead: number;
}

/** What a host does for a stage while it is put together. */
export interface StageWiring {
  /** The edges that leave a node, each with the node that it enters. */
  consumers(node: Node): readonly { edge: Edge; to: Node }[];
  create(node: Node, output: Output): Operator;
  /** The way into the stage that begins with `to`. */
  connect(edge: Edge, to: Node): { channel: Channel; receiver: ConstructorParameters<typeof Outlet>[2] };
}

export function startsStage({ inputs }: Node): boolean {
  return inputs.length !== 1 || inputs[0]!.route.kind !== 'forward';
}

/** A tree of operators that call each other directly: from a source or a shuffle, up to the next shuffles and sinks. */
export class Stage {
  /** Each after the one that feeds it. */
  readonly operators: Operator[] = [];
  readonly source: SourceOperator | undefined;
  readonly gate: InputGate;
  private readonly outlets: Outlet[] = [];
  private finishedOperators = 0;

  constructor(
    head: Node,
    private readonly wiring: StageWiring,
  ) {
    const { operator, watermark } = this.build(head);
    this.source = head.inputs.length === 0 ? (operator as SourceOperator) : undefined;
    this.gate = new InputGate(operator, watermark);
  }

  get isFinished(): boolean {
    return this.finishedOperators === this.operators.length;
  }

  /** Does what is due and sends on all that came of it. `drains` says what the end of the input means. */
  step(mayRead: boolean, drains: boolean): boolean {
    let worked = mayRead && this.source?.poll() === true;
    const input = (this.source ?? this.gate).status();
    for (const operator of this.operators) if (operator.step?.()) worked = true;
    while (input === 'ended' && !this.isFinished && !this.operators[this.finishedOperators]!.isBusy?.()) {
      if (drains) this.operators[this.finishedOperators]!.drain?.();
      this.finishedOperators++;
      worked = true;
    }
    const isIdle = input === 'idle' && !this.operators.some((operator) => operator.isBusy?.());
    for (const outlet of this.outlets) outlet.flush(this.isFinished ? 'ended' : isIdle ? 'idle' : 'active');
    return worked;
  }

  private build(node: Node): { operator: Operator; watermark: Output['watermark'] } {
    const position = this.operators.length++;
    const outputs = this.wiring.consumers(node).map(({ edge, to }): Output => {
      if (startsStage(to)) {
        const { channel, receiver } = this.wiring.connect(edge, to);
        const outlet = new Outlet(channel, edge.route, receiver);
        this.outlets.push(outlet);
        return { emit: outlet.emit, watermark: (time) => outlet.watermark(time) };
      }
      const { operator, watermark } = this.build(to);
      return { emit: operator.inputs[0]!, watermark };
    });
    const output = {
      emit: fanOut(outputs.map(({ emit }) => emit)),
      watermark: toAll(outputs.map(({ watermark }) => watermark)),
    };
    const operator = (this.operators[position] = this.wiring.create(node, output));
    return { operator, watermark: operator.watermark?.bind(operator) ?? output.watermark };
  }
}

/** Every consumer but the last gets a copy, so that none sees another's changes. */
function fanOut(consumers: readonly Emit[]): Emit {
  if (consumers.length === 1) return consumers[0]!;
  const code = new Code();
  const copy = code.ref(compileCopyAny());
  const calls = consumers.map(
    (emit, index) => `${code.ref(emit)}(${index < consumers.length - 1 ? `${copy}(record)` : 'record'}, timestamp);`,
  );
  return code.compile(`(record, timestamp) => { ${calls.join(' ')} }`);
}

function toAll(listeners: readonly Output['watermark'][]): Output['watermark'] {
  if (listeners.length === 1) return listeners[0]!;
  return (time) => {
    for (const listener of listeners) listener(time);
  };
}
