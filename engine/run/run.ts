import { createHash } from 'node:crypto';
import { inspect } from 'node:util';
import { DreyError, messageOf } from '../../core/errors.ts';
import { pathStep } from '../../core/path-step.ts';
import { backOff, formatDuration } from '../../core/time.ts';
import { isRemote, join } from '../../formats/paths.ts';
import { checkDestination } from '../../formats/staging.ts';
import { JobFolder } from '../checkpoints/job-folder.ts';
import { localFolderOf } from '../checkpoints/local-folder.ts';
import { leaseFolder } from '../checkpoints/lock.ts';
import { checkRestart, decideStart, type Start } from '../checkpoints/start.ts';
import type { Host, World } from '../hosts/host.ts';
import { Attempt, type AttemptContext } from './attempt.ts';
import { Monitor } from './monitor.ts';
import type { Settings } from './options.ts';
import type { CheckpointReport, JobControls, JobStatus, RunSummary, SavepointReport, StopOptions } from './reports.ts';
import type { Requests } from './requests.ts';
import { DEFAULT_RESTARTS, LONGEST_RESTART_DELAY_MS, WORTH_A_RESTART } from './restarts.ts';

/** What a run takes from the world around it. */
export interface Surroundings extends World, Pick<AttemptContext, 'memoryInUse'> {
  /** Takes a job's folder for this run, and offers its controls there. The result gives both up. */
  claim(
    folder: string,
    job: string,
    controls: JobControls,
    notice: (message: string) => void,
  ): Promise<() => Promise<void>>;
}

export interface RunningJob extends JobControls {
  /** Settles when the job has ended, been stopped, or failed for good. */
  readonly done: Promise<RunSummary>;
}

/** A job from its start to its end, through as many attempts as it takes. */
export class Run implements RunningJob {
  readonly done: Promise<RunSummary>;
  private readonly requests: Requests = { stop: undefined, snapshots: [] };
  private readonly monitor: Monitor;
  private attempt: Attempt | undefined;
  private endDelay: (() => void) | undefined;
  private isOver = false;

  constructor(
    host: Host | Promise<Host>,
    private readonly world: Surroundings,
    private readonly settings: Settings,
  ) {
    const { signal } = settings;
    const stop = () => this.request(() => (this.requests.stop ??= {}));
    this.monitor = new Monitor(world.clock, settings, world.memoryInUse);
    if (signal?.aborted) stop();
    signal?.addEventListener('abort', stop);
    this.done = this.execute(host)
      .catch((error) => {
        this.rejectSnapshots(error);
        throw error;
      })
      .finally(() => {
        this.isOver = true;
        signal?.removeEventListener('abort', stop);
        this.rejectSnapshots(this.notRunning());
      });
  }

  async status(): Promise<JobStatus> {
    if (this.isOver) throw this.notRunning();
    return this.monitor.status();
  }

  checkpoint(): Promise<CheckpointReport> {
    return this.snapshot(undefined) as Promise<CheckpointReport>;
  }

  async savepoint(path: string): Promise<SavepointReport> {
    await checkDestination(this.world.storage, path);
    return this.snapshot(path) as Promise<SavepointReport>;
  }

  async stop(options: StopOptions = {}): Promise<RunSummary> {
    if (options.savepoint !== undefined) await checkDestination(this.world.storage, options.savepoint);
    this.request(() => (this.requests.stop ??= options));
    const summary = await this.done;
    if (options.savepoint === undefined || summary.savepoint?.path === options.savepoint) return summary;
    throw new DreyError(
      'NOT_RUNNING',
      `Job "${summary.job}" was ending already, and wrote no savepoint to ${options.savepoint}.`,
      {
        hint: summary.checkpoint && `Its state is in ${summary.checkpoint.path}.`,
      },
    );
  }

  private snapshot(path: string | undefined): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.isOver) throw this.notRunning();
      this.request(() => this.requests.snapshots.push({ path, resolve, reject }));
    });
  }

  private request(note: () => void): void {
    note();
    this.attempt?.crew.wake();
    if (this.requests.stop) this.endDelay?.();
  }

  private rejectSnapshots(error: unknown): void {
    for (const { reject } of this.requests.snapshots.splice(0)) reject(error);
  }

  private notRunning(): DreyError {
    return new DreyError('NOT_RUNNING', `${this.monitor.subject} has ended.`, { hint: 'Start it again.' });
  }

  private async execute(hosting: Host | Promise<Host>): Promise<RunSummary> {
    const { world, settings, monitor, requests } = this;
    const host = await hosting;
    const stopServing = settings.metricsPort === undefined ? undefined : await this.serveMetrics(settings.metricsPort);
    let release: (() => Promise<void>) | undefined;
    let lease: JobFolder['lease'];
    let first: Start | undefined;
    try {
      for (let failures = 0; ; failures++) {
        const attempt = (this.attempt = new Attempt({ ...world, host, settings, monitor, requests }));
        const isFirst = monitor.attempt === 0;
        let folder: JobFolder | undefined;
        try {
          const job = (monitor.job = (await attempt.plan()).name);
          folder = new JobFolder(world.storage, join(settings.checkpointDir, pathStep(job)));
          release ??= await this.claim(folder, job);
          if (isRemote(folder.path))
            folder.lease = lease ??= await leaseFolder(folder.path, job, settings.onNotice, (error) =>
              this.attempt?.crew.fail(error),
            );
          if (isFirst && settings.savepoint !== undefined) await checkDestination(world.storage, settings.savepoint);
          const options = isFirst ? settings : { drop: settings.drop, resume: true };
          const start = await decideStart(folder, fingerprintOf(await host.digest(), settings.params), options);
          if (first) checkRestart(folder, start, first, monitor.lastCheckpoint?.number);
          first ??= start;
          if (isFirst && start.notice) settings.onNotice(start.notice);
          if (isFirst && monitor.metricsUrl) settings.onNotice(`Metrics are at ${monitor.metricsUrl}`);
          const ending = await attempt.run(folder, start);
          await attempt.dismiss(false);
          await world.storage.remove(folder.levelFolder);
          return { job, from: first.from, restarts: monitor.attempt, ...monitor.tally, ...ending };
        } catch (cause) {
          const error = monitor.explain(cause);
          monitor.noteFailure(error);
          await attempt.dismiss(true);
          // On a full disk, what the attempt left half written would keep the next start from taking the lock.
          if (attempt.hasOpened) await folder!.tidy().catch(() => {});
          if (attempt.hasCheckpointed) failures = 0;
          const hasCheckpoint = first?.resumed ?? monitor.lastCheckpoint;
          const allowed = settings.restarts ?? (hasCheckpoint ? DEFAULT_RESTARTS : 0);
          const mayPass =
            WORTH_A_RESTART.includes((error as DreyError)?.code) &&
            !attempt.hasEnded &&
            (attempt.hasOpened || !isFirst);
          if (!mayPass || failures >= allowed || !(await this.waitToRestart(error, failures, allowed))) throw error;
        }
      }
    } finally {
      stopServing?.();
      await lease?.release();
      await release?.();
    }
  }

  private async serveMetrics(port: number): Promise<() => void> {
    const { monitor, settings } = this;
    const { url, stop } = await (await import('../metrics/server.ts')).serveMetrics(
      monitor,
      settings.metricsHost,
      port,
    );
    monitor.metricsUrl = url;
    return stop;
  }

  private async claim(folder: JobFolder, job: string): Promise<() => Promise<void>> {
    const { world, settings } = this;
    await world.storage.makeFolder(localFolderOf(folder.path));
    return world.claim(folder.path, job, this, settings.onNotice);
  }

  /** Says whether to go on. A job that is asked to stop does not. */
  private async waitToRestart(error: unknown, failures: number, allowed: number): Promise<boolean> {
    const { settings, monitor, requests } = this;
    if (requests.stop) return false;
    const { restartDelay } = settings;
    const delay = backOff(failures + 1, restartDelay, Math.max(LONGEST_RESTART_DELAY_MS, restartDelay));
    const count = `${failures + 1}${allowed === Infinity ? '' : ` of ${allowed}`}`;
    settings.onNotice(`${messageOf(error)}\nRestarting in ${delay === 0 ? '0s' : formatDuration(delay)} (${count}).`);
    monitor.state = 'restarting';
    let cancel!: () => void;
    await new Promise<void>((resolve) => (cancel = this.world.clock.after(delay, (this.endDelay = resolve))));
    cancel();
    return !requests.stop;
  }
}

function fingerprintOf(code: string, params: object): string {
  const whole = { sorted: true, depth: 8, maxArrayLength: null, maxStringLength: null };
  return createHash('sha256')
    .update(code)
    .update(inspect({ ...params }, whole))
    .digest('hex');
}
