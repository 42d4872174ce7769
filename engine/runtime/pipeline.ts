import { DEFAULT_MAX_PARALLELISM } from '../../core/keys/key-groups.ts';
import type { OperatorInfo, StateDraft } from '../../core/savepoint/model.ts';
import type { OperatorRestore } from '../../core/savepoint/restore-plan.ts';
import type { Graph, Node } from './graph.ts';
import type { Operator, OperatorEnvironment, Output, RunEnvironment } from './operator.ts';
import { Stage, type StageWiring, startsStage } from './stage.ts';

/** All the stages of a job on one thread, connected directly. Whoever drives it decides when to step and to wait. */
export class Pipeline {
  /** Each after those that feed it. */
  private readonly stages: Stage[] = [];
  private readonly operators = new Map<Node, Operator>();
  /** For each stage, the operators that its records can reach. */
  private readonly downstream = new Map<Stage, Operator[]>();
  private readonly opened: Operator[] = [];

  constructor(
    private readonly graph: Graph,
    private readonly run: RunEnvironment,
    private readonly restores: ReadonlyMap<string, OperatorRestore> = new Map(),
  ) {
    const byHead = new Map<Node, Stage>();
    const wiring: StageWiring = {
      consumers: (node) =>
        graph.nodes.flatMap((to) => to.inputs.filter(({ from }) => from === node).map((edge) => ({ edge, to }))),
      create: (node, output) => {
        const operator = node.create(this.environmentFor(node, output));
        this.operators.set(node, operator);
        return operator;
      },
      connect: ({ port, from }, to) => ({
        channel: byHead.get(to)!.gate.addChannel(port, from.hasEventTime),
        receiver: { label: to.label, keyType: this.layoutOf(to).keyType },
      }),
    };
    for (const head of graph.nodes.filter(startsStage).reverse()) {
      const stage = new Stage(head, wiring);
      byHead.set(head, stage);
      this.stages.unshift(stage);
      const reached = new Set([head]);
      for (const node of reached) for (const { to } of wiring.consumers(node)) reached.add(to);
      this.downstream.set(
        stage,
        Array.from(reached, (node) => this.operators.get(node)!),
      );
    }
  }

  get isFinished(): boolean {
    return this.stages.every((stage) => stage.isFinished);
  }

  get recordsRead(): number {
    return this.stages.reduce((sum, { source }) => sum + (source?.recordsRead ?? 0), 0);
  }

  /** Opens the operators in the order in which the job names them. */
  async open(): Promise<void> {
    for (const node of this.graph.nodes) {
      const operator = this.operators.get(node)!;
      this.opened.push(operator);
      await operator.open?.();
    }
  }

  /** Afterwards no record is left between two stages. Says whether there was any work. */
  step(drains: boolean): boolean {
    let worked = false;
    for (const stage of this.stages) if (stage.step(this.mayRead(stage), drains)) worked = true;
    return worked;
  }

  /** Treats every source as if it had reached its end. */
  endInput(): void {
    for (const { source } of this.stages) source?.end();
  }

  /** When `step` will next have work, unless the run is woken first. */
  nextStepAt(): number {
    const polls = this.stages.map((stage) =>
      stage.source && this.mayRead(stage) ? stage.source.nextPollAt() : Infinity,
    );
    return Math.min(
      ...polls,
      ...Array.from(this.operators.values(), (operator) => operator.nextStepAt?.() ?? Infinity),
    );
  }

  /** No step may be taken until the drafts have been written. */
  snapshot(): Promise<OperatorInfo<StateDraft>[]> {
    const stateful = this.graph.nodes.filter((node) => node.uid !== undefined && this.operators.get(node)!.snapshot);
    return Promise.all(
      stateful.map(async (node) => {
        const { watermark, states } = await this.operators.get(node)!.snapshot!();
        return {
          uid: node.uid!,
          role: node.role,
          parallelism: 1,
          ...this.layoutOf(node),
          watermark: Number.isFinite(watermark) ? watermark : undefined,
          states,
        };
      }),
    );
  }

  async commit(): Promise<void> {
    for (const operator of this.opened) await operator.commit?.();
  }

  /** Closes, in reverse order, every operator that was opened, and then throws the first failure if there was one. */
  async close(): Promise<void> {
    const failures: unknown[] = [];
    for (const operator of this.opened.splice(0).reverse())
      await operator.close?.().catch((error) => failures.push(error));
    if (failures.length > 0) throw failures[0];
  }

  private mayRead(stage: Stage): boolean {
    return stage.source !== undefined && !this.downstream.get(stage)!.some((operator) => operator.isFull?.());
  }

  /** How keys map to groups. A restored operator keeps what it was saved with. */
  private layoutOf(node: Node) {
    const restore = this.restores.get(node.uid!);
    return {
      keyType: restore?.keyType ?? node.keyType,
      maxParallelism: restore?.maxParallelism ?? DEFAULT_MAX_PARALLELISM,
    };
  }

  private environmentFor(node: Node, output: Output): OperatorEnvironment {
    const { jobName, params } = this.run;
    const uid = node.uid ?? node.label;
    const runtime = { jobName, taskName: uid, subtaskIndex: 0, parallelism: 1, attempt: 0, params };
    return {
      ...this.run,
      ...this.layoutOf(node),
      uid,
      label: node.label,
      output,
      runtime,
      restore: this.restores.get(node.uid!),
    };
  }
}
