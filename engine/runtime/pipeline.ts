import { DEFAULT_MAX_PARALLELISM } from '../../core/keys/key-groups.ts';
import type { OperatorInfo, StateDraft } from '../../core/savepoint/model.ts';
import type { OperatorRestore } from '../../core/savepoint/restore-plan.ts';
import type { RuntimeContext } from '../api/runtime-context.ts';
import { type Metric, MetricGroup, MetricRegistry } from '../metrics/metric-group.ts';
import { failureIn } from './failure.ts';
import type { Graph, Node } from './graph.ts';
import { createLogger } from './logger.ts';
import type { Operator, OperatorEnvironment, OperatorSnapshot, Output, RunEnvironment } from './operator.ts';
import { Outlet } from './outlet.ts';
import { Sources } from './sources.ts';
import { Stage, type StageWiring, startsStage } from './stage.ts';

export type CreateOperator = (node: Node, environment: OperatorEnvironment) => Operator;

/** All the stages of a job on one thread, connected directly. Whoever drives it decides when to step and to wait. */
export class Pipeline {
  readonly sources: Sources;
  readonly operators = new Map<Node, Operator>();
  /** Each after those that feed it. */
  private readonly stages: Stage[] = [];
  private readonly registries: ReadonlyMap<Node, MetricRegistry>;
  private readonly opened: Operator[] = [];

  constructor(
    private readonly graph: Graph,
    private readonly run: RunEnvironment,
    private readonly restores: ReadonlyMap<string, OperatorRestore> = new Map(),
    create: CreateOperator = (node, environment) => node.create(environment),
  ) {
    this.registries = new Map(graph.nodes.map((node) => [node, new MetricRegistry(run.clock)]));
    const byHead = new Map<Node, Stage>();
    const wiring: StageWiring = {
      graph,
      notice: run.notice,
      metricsOf: (node) => this.builtInMetrics(node),
      create: (node, output) => this.operators.set(node, create(node, this.environmentFor(node, output))).get(node)!,
      connect: ({ port, from, route }, to) => {
        const channel = byHead.get(to)!.gate!.addChannel(port, from.hasEventTime);
        // The receiver's key type may be the route's with its fields in their saved order.
        const keyType = this.layoutOf(to).keyType;
        return new Outlet(channel, route.kind === 'keyed' && keyType ? { ...route, keyType } : route, to.label);
      },
    };
    for (const head of graph.nodes.filter(startsStage).reverse()) {
      byHead.set(head, new Stage(head, wiring));
      this.stages.unshift(byHead.get(head)!);
    }
    this.sources = new Sources(graph, this.operators);
  }

  get isFinished(): boolean {
    return this.stages.every((stage) => stage.isFinished);
  }

  /** Opens the operators in the order in which the job names them. */
  async open(): Promise<void> {
    await this.run.files.load();
    await this.run.variables.load();
    for (const node of this.graph.nodes) {
      const operator = this.operators.get(node)!;
      this.opened.push(operator);
      await operator.open?.();
    }
  }

  /** Afterwards no record is left between two stages. Says whether there was any work. */
  step(drains: boolean): boolean {
    let worked = this.sources.poll();
    for (const stage of this.stages) if (stage.step(drains)) worked = true;
    return worked;
  }

  /** When `step` will next have work, unless the run is woken first. */
  nextStepAt(): number {
    return Math.min(this.sources.nextPollAt(), ...this.stages.map((stage) => stage.nextStepAt()));
  }

  /** No step may be taken until the drafts have been written. */
  snapshot(): Promise<OperatorInfo<StateDraft>[]> {
    const stateful = this.graph.nodes.filter((node) => node.uid !== undefined && this.operators.get(node)!.snapshot);
    return Promise.all(stateful.map(async (node) => this.describe(node, await this.operators.get(node)!.snapshot!())));
  }

  describe(node: Node, { watermark, states }: OperatorSnapshot): OperatorInfo<StateDraft> {
    const known = Number.isFinite(watermark) ? watermark : undefined;
    return { uid: node.uid!, role: node.role, parallelism: 1, ...this.layoutOf(node), watermark: known, states };
  }

  /** This goes through all state, to measure it. */
  metrics(): Metric[] {
    return [...this.registries].flatMap(([{ uid, label }, registry]) => {
      try {
        return registry.read(uid ?? label, 0);
      } catch (error) {
        throw failureIn(`a gauge of ${label}`, error);
      }
    });
  }

  async commit(): Promise<void> {
    for (const operator of this.opened) await operator.commit?.();
  }

  /** Closes, in reverse order, every operator that was opened, and then throws the first failure if there was one. */
  async close(): Promise<void> {
    const failures: unknown[] = [];
    for (const operator of this.opened.splice(0).reverse()) {
      await operator.close?.().catch((error) => failures.push(error));
    }
    if (failures.length > 0) throw failures[0];
  }

  /** How keys map to groups. A restored operator keeps what it was saved with. */
  private layoutOf(node: Node) {
    const restore = this.restores.get(node.uid!);
    return {
      keyType: restore?.keyType ?? node.keyType,
      maxParallelism: restore?.maxParallelism ?? DEFAULT_MAX_PARALLELISM,
    };
  }

  private builtInMetrics(node: Node): MetricGroup {
    return new MetricGroup(this.registries.get(node)!).addGroup('drey');
  }

  private environmentFor(node: Node, output: Output): OperatorEnvironment {
    const { jobName, params, clock, log, files, variables } = this.run;
    const { label, hasEventTime, uid = label } = node;
    const runtime: RuntimeContext = {
      jobName,
      taskName: uid,
      subtaskIndex: 0,
      parallelism: 1,
      attempt: 0,
      params,
      logger: createLogger(log, clock, { job: jobName, operator: uid, subtask: 0 }),
      metrics: new MetricGroup(this.registries.get(node)!),
      cachedFile: (name) => files.get(name),
      broadcastVariable: (variable) => variables.get(typeof variable === 'string' ? variable : variable?.name) as never,
    };
    const own = { uid, label, hasEventTime, output, runtime, metrics: this.builtInMetrics(node) };
    return { ...this.run, ...this.layoutOf(node), ...own, restore: this.restores.get(node.uid!) };
  }
}
