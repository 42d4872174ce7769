import { createHash } from 'node:crypto';
import { z } from 'zod';
import { show } from '../../core/errors.ts';
import { pathStep } from '../../core/path-step.ts';
import type { DeclaredState } from '../../core/savepoint/migration.ts';
import { lateUidOf } from '../../core/savepoint/model.ts';
import { compileAssert } from '../../core/schema/check.ts';
import { compileCopyAny } from '../../core/schema/copy.ts';
import { typeOf } from '../../core/schema/from-zod.ts';
import { describeState } from '../../core/state/descriptors.ts';
import { resolve } from '../../formats/paths.ts';
import type { Sink, TransactionContext, TransactionWriter, TwoPhaseSink } from '../api/connectors.ts';
import { lazyFileSink } from '../connectors/file-sink.ts';
import { failureIn, guarded, isPromise } from '../runtime/failure.ts';
import { type Edge, invalidJob, type NodeSpec } from '../runtime/graph.ts';
import type { Input, Operator, OperatorEnvironment, OperatorSnapshot, SnapshotRequest } from '../runtime/operator.ts';
import { listSnapshot, savedRows } from '../state/operator-rows.ts';

const Lineage = z.object({ id: z.string(), epoch: z.int() });

export function sinkNode<T>(uid: string, inputs: readonly Edge[], sink: Sink<T> | TwoPhaseSink<T>): NodeSpec {
  if (typeof (sink as Sink<T>)?.write === 'function') {
    return {
      role: 'sink',
      uid,
      inputs,
      create: (environment) => new PlainSinkOperator(sink as Sink<unknown>, environment),
    };
  }
  const twoPhase = sink as TwoPhaseSink<unknown>;
  if (typeof twoPhase?.commit !== 'function')
    throw invalidJob(`Sink "${uid}" is ${show(sink)}.`, 'Pass fileSink(folder), or an object with write(value).');
  const lineage = { ...describeState('operator-union', typeOf(Lineage)), name: 'lineage' };
  const pending = { ...describeState('operator-list', typeOf(twoPhase.pending)), name: 'pending' };
  return {
    role: 'sink',
    uid,
    inputs,
    states: [lineage, pending],
    destination: twoPhase.destination,
    create: (environment) => new TwoPhaseSinkOperator(twoPhase, { lineage, pending }, environment),
  };
}

/** The sink for the late records of operator `owner`, when the job names no other place for them. */
export function lateSinkNode(owner: string, inputs: readonly Edge[]): NodeSpec {
  const nodeFor = (environment?: OperatorEnvironment) => {
    const folderOf = ({ lineage }: TransactionContext) =>
      resolve(environment!.workFolder, 'late', `${pathStep(owner)}-${lineage}`);
    const onWrite = (folder: string) => {
      const { lateOutput } = environment!;
      lateOutput.set(owner, { uid: owner, folder, records: (lateOutput.get(owner)?.records ?? 0) + 1 });
    };
    return sinkNode(lateUidOf(owner), inputs, lazyFileSink(folderOf, onWrite));
  };
  return { ...nodeFor(), create: (environment) => nodeFor(environment).create(environment) };
}

/** A call that takes its turn among a sink's writes. */
class Turn {
  constructor(
    readonly take: () => Promise<void>,
    readonly cancel: (error: unknown) => void,
  ) {}
}

/** Writes records one after another. While a write is under way, later ones wait and the sources pause. */
abstract class SinkOperator implements Operator {
  readonly inputs: readonly Input[] = [(record) => this.accept(record)];
  protected writer: { write(value: unknown): unknown; close?(): unknown } | undefined;
  private readonly copy = compileCopyAny();
  /** Until a write has been seen to finish at once, it may still need the record after its sender has changed it. */
  private isSynchronous: boolean | undefined = undefined;
  /** Records and turns. */
  private waiting: unknown[] = [];
  private writing: Promise<void> | undefined = undefined;
  private failure: unknown;
  private isClosing = false;

  constructor(protected readonly environment: OperatorEnvironment) {}

  step(): boolean {
    if (this.failure) throw this.failure;
    return false;
  }

  isBusy(): boolean {
    return this.writing !== undefined || this.failure !== undefined;
  }

  isFull(): boolean {
    return this.isBusy();
  }

  async close(): Promise<void> {
    this.isClosing = true;
    await this.writing;
    await guarded(this.environment.label, () => this.writer?.close?.());
  }

  /** Runs `call` after the writes of all records so far, and before those of any later. */
  protected afterWrites<T>(call: () => T): Promise<Awaited<T>> {
    return new Promise((resolve, reject) => {
      this.step();
      this.waiting.push(new Turn(async () => resolve(await call()), reject));
      this.writing ??= this.writeWaiting(undefined);
    });
  }

  private accept(record: unknown): void {
    try {
      if (this.writing !== undefined || this.isSynchronous !== true) this.acceptCopy(record);
      else this.note(this.writer!.write(record));
    } catch (error) {
      throw failureIn(this.environment.label, error);
    }
  }

  private acceptCopy(record: unknown): void {
    if (this.writing !== undefined) {
      this.waiting.push(this.copy(record));
    } else {
      this.note(this.writer!.write(this.copy(record)));
      this.isSynchronous ??= true;
    }
  }

  private note(written: unknown): void {
    if (written === undefined || !isPromise(written)) return;
    this.isSynchronous = false;
    this.writing = this.writeWaiting(written);
  }

  private async writeWaiting(first: PromiseLike<unknown> | undefined): Promise<void> {
    let taken: unknown[] = [];
    try {
      await first;
      while (this.waiting.length > 0) {
        for (const each of (taken = this.waiting.splice(0))) {
          if (!this.isClosing) await (each instanceof Turn ? each.take() : this.writer!.write(each));
        }
      }
      this.writing = undefined;
    } catch (error) {
      this.failure = failureIn(this.environment.label, error);
      for (const each of [...taken, ...this.waiting]) if (each instanceof Turn) each.cancel(this.failure);
    }
    this.environment.wake();
  }
}

class PlainSinkOperator extends SinkOperator {
  constructor(
    private readonly sink: Sink<unknown>,
    environment: OperatorEnvironment,
  ) {
    super(environment);
  }

  async open(): Promise<void> {
    this.writer = this.sink;
    await guarded(this.environment.label, () => this.sink.open?.(this.environment.runtime));
  }

  async snapshot(): Promise<OperatorSnapshot> {
    await this.afterWrites(() => this.sink.flush?.());
    return { states: [] };
  }
}

class TwoPhaseSinkOperator extends SinkOperator {
  declare protected writer: TransactionWriter<unknown, unknown> | undefined;
  private context!: TransactionContext;
  private epoch = 0;
  private prepared: unknown[] = [];

  constructor(
    private readonly sink: TwoPhaseSink<unknown>,
    private readonly states: Record<'lineage' | 'pending', DeclaredState>,
    environment: OperatorEnvironment,
  ) {
    super(environment);
  }

  async open(): Promise<void> {
    const { restore, runtime, storage, clock, rewindOutput, runId, uid, label, workFolder } = this.environment;
    const saved = <T>(state: DeclaredState) =>
      Array.from(savedRows<T>(state, restore?.states.get(state.name)), (row) => row.value);
    const [lineage] = saved<z.infer<typeof Lineage>>(this.states.lineage);
    const id = lineage?.id ?? createHash('sha256').update(`${runId} ${uid}`).digest('hex').slice(0, 12);
    this.epoch = lineage?.epoch ?? 0;
    this.context = { runtime, storage, clock, lineage: id, epoch: this.epoch, rewind: rewindOutput, workFolder };
    const pending = saved(this.states.pending);
    await guarded(label, async () => {
      if (pending.length > 0) await this.sink.commit(pending, { ...this.context, isRepeat: true });
      this.writer = await this.sink.open(this.context);
    });
  }

  async snapshot({ closesOutput }: SnapshotRequest): Promise<OperatorSnapshot> {
    const { label, runtime, keep } = this.environment;
    const assertFits = compileAssert(this.states.pending.valueType, `what ${label} prepared`);
    for (const pending of await this.afterWrites(() => this.writer!.prepare({ closesOutput }))) {
      assertFits(pending);
      this.prepared.push(pending);
    }
    await guarded(label, () => this.writer!.sync?.());
    const lineage = { id: this.context.lineage, epoch: ++this.epoch };
    return {
      states: [
        listSnapshot(this.states.lineage, keep, 0, runtime.subtaskIndex === 0 ? [lineage] : []),
        listSnapshot(this.states.pending, keep, runtime.subtaskIndex, this.prepared),
      ],
    };
  }

  async commit(): Promise<void> {
    const prepared = this.prepared.splice(0);
    if (prepared.length > 0)
      await guarded(this.environment.label, () => this.sink.commit(prepared, { ...this.context, isRepeat: false }));
  }
}
