// Connections to a cluster's brokers, what is known of its topics, and the retries around each request.

import { isIP } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { DreyError } from '../../../core/errors.ts';
import { backOff, formatDuration } from '../../../core/time.ts';
import type { RuntimeContext } from '../../api/runtime-context.ts';
import { type Client, type Connection, despiteErrors, finalError, loadClient, NotYet, reasonOf } from './client.ts';
import { type Address, connectionSettings, type KafkaConnection } from './connection-options.ts';

/** How long a wrong address or topic is given to prove itself right. */
export const BRIEFLY_MS = 2000;
export const REQUEST_TIMEOUT_MS = 30_000;
const FIRST_DELAY_MS = 5;
const LONGEST_DELAY_MS = 1000;
const UNKNOWN_TOPIC = 3;
const COORDINATORS = { group: 0, transaction: 1 };

export interface Topic {
  readonly id: string;
  /** The broker that leads each partition. */
  readonly leaders: readonly number[];
}

export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

export const placeOf = ({ topic, partition }: TopicPartition) => `topic "${topic}", partition ${partition}`;

export const delayAfter = (failures: number) => backOff(failures + 1, FIRST_DELAY_MS, LONGEST_DELAY_MS);

export class Cluster {
  readonly topics = new Map<string, Topic>();
  brokers = new Map<number, Address>();
  private readonly connections = new Map<string, { connection: Connection; ready: Promise<void> }>();
  private readonly coordinators = new Map<string, Address>();
  private readonly closing = new AbortController();

  private constructor(
    readonly client: Client,
    readonly settings: ReturnType<typeof connectionSettings>,
    private readonly runtime: RuntimeContext,
  ) {}

  static async open(options: KafkaConnection, runtime: RuntimeContext): Promise<Cluster> {
    const settings = connectionSettings(options);
    const cluster = new Cluster(await loadClient(), settings, runtime);
    try {
      // After a restart the address is known to be right.
      await cluster.retry('connect', () => cluster.refresh([]), runtime.attempt === 0 ? BRIEFLY_MS : undefined);
    } catch (error) {
      cluster.close();
      throw error;
    }
    return cluster;
  }

  get isClosed(): boolean {
    return this.closing.signal.aborted;
  }

  close(): void {
    this.closing.abort();
    for (const { connection } of this.connections.values()) connection.socket?.destroy();
    this.connections.clear();
  }

  /** Tries with back-off, for as long as the failure may pass. `attempt` is told whether what is known may be stale. */
  async retry<T>(
    action: string,
    attempt: (isStale: boolean) => Promise<T>,
    patience = this.settings.retryFor,
  ): Promise<T> {
    const since = Date.now();
    for (let failures = 0, hasWarned = false; ; failures++) {
      try {
        return await attempt(failures > 0);
      } catch (error) {
        this.giveUpOn(error, action, since, patience);
        if (!hasWarned && Date.now() - since > BRIEFLY_MS) {
          hasWarned = true;
          this.runtime.logger.warn(`Cannot ${action} yet: ${reasonOf(error)}. Trying again.`);
        }
        await this.pause(delayAfter(failures));
      }
    }
  }

  /** Throws, unless a request that has been failing since then should be tried again. */
  giveUpOn(error: unknown, action: string, since: number, patience = this.settings.retryFor): void {
    const final = finalError(error, action);
    if (final) throw final;
    if (Date.now() - since < patience && !this.isClosed) return;
    const where = this.settings.seeds.map(({ host, port }) => `${host}:${port}`).join(', ');
    const message = `Kafka at ${where}: cannot ${action}, after trying for ${formatDuration(patience)}: ${reasonOf(error)}.`;
    throw new DreyError('IO_FAILED', message, {
      hint: 'Check that the brokers are running, that their addresses are right, and whether they need tls or sasl.',
    });
  }

  /** Ends early if the cluster is closed. */
  async pause(millis: number): Promise<void> {
    await sleep(millis, undefined, { signal: this.closing.signal }).catch(() => {});
  }

  /** A broker answers one request at a time on a connection, so those that wait for records have a `lane` of their own. */
  async use<T>(address: Address | undefined, request: (connection: Connection) => Promise<T>, lane = ''): Promise<T> {
    if (this.isClosed) throw new NotYet('the connection is closed');
    if (!address) throw new NotYet('no broker leads the partition');
    const key = `${address.host}:${address.port} ${lane}`;
    if (!this.connections.has(key)) this.connections.set(key, this.connect(address));
    const entry = this.connections.get(key)!;
    try {
      await entry.ready;
      return await request(entry.connection);
    } catch (error) {
      if (!(error instanceof this.client.ResponseError) || !entry.connection.isConnected()) {
        if (this.connections.get(key) === entry) this.connections.delete(key);
        entry.connection.socket?.destroy();
      }
      throw error;
    }
  }

  leaderOf({ topic, partition }: TopicPartition): number {
    return this.topics.get(topic)?.leaders[partition] ?? -1;
  }

  atLeader<T>(place: TopicPartition, action: string, request: (connection: Connection) => Promise<T>): Promise<T> {
    return this.retry(action, async (isStale) => {
      if (isStale || !this.topics.has(place.topic)) await this.refresh([place.topic]);
      return this.use(this.brokers.get(this.leaderOf(place)), request);
    });
  }

  atCoordinator<T>(
    kind: keyof typeof COORDINATORS,
    name: string,
    action: string,
    request: (connection: Connection) => Promise<T>,
    patience?: number,
  ): Promise<T> {
    const key = `${kind} ${name}`;
    const find = (connection: Connection) =>
      this.client.findCoordinatorV4.api.async(connection, COORDINATORS[kind], [name]);
    const attempt = async (isStale: boolean) => {
      if (isStale || !this.coordinators.has(key)) this.coordinators.set(key, (await this.atAny(find)).coordinators[0]!);
      return this.use(this.coordinators.get(key), request);
    };
    return this.retry(action, attempt, patience);
  }

  /** Asks once about these topics, or all but Kafka's own, and gives the names of those that exist. It creates none. */
  async refresh(names: readonly string[] | null): Promise<string[]> {
    const { brokers, topics } = await this.atAny((connection) =>
      despiteErrors(this.client.metadataV12.api.async(connection, names && [...names], false, false)),
    );
    if (brokers.length === 0) throw new NotYet('no broker is ready');
    this.brokers = new Map(brokers.map((broker) => [broker.nodeId, broker]));
    const found: string[] = [];
    for (const { name, errorCode, topicId, partitions, isInternal } of topics) {
      if (errorCode === UNKNOWN_TOPIC || (isInternal && !names)) {
        this.topics.delete(name!);
        continue;
      }
      if (errorCode !== 0) throw new this.client.ProtocolError(errorCode);
      const leaders = partitions.sort((a, b) => a.partitionIndex - b.partitionIndex).map(({ leaderId }) => leaderId);
      this.topics.set(name!, { id: topicId, leaders });
      found.push(name!);
    }
    return found;
  }

  /** A topic that has only just been created takes a moment to be known everywhere. */
  async demandTopics(names: readonly string[]): Promise<void> {
    const since = Date.now();
    for (let failures = 0; ; failures++) {
      const found = await this.retry(`look up ${names.join(', ')}`, () => this.refresh(names));
      const missing = names.find((name) => !found.includes(name));
      if (missing === undefined) return;
      if (Date.now() - since > BRIEFLY_MS / 2) {
        throw new DreyError('NOT_FOUND', `Kafka has no topic "${missing}".`, {
          hint: 'Check its name, or create it: drey creates no topics.',
        });
      }
      await this.pause(delayAfter(failures));
    }
  }

  private async atAny<T>(request: (connection: Connection) => Promise<T>): Promise<T> {
    let failure: unknown;
    for (const address of [...this.brokers.values(), ...this.settings.seeds]) {
      try {
        return await this.use(address, request);
      } catch (error) {
        if (error instanceof this.client.ResponseError || finalError(error, '')) throw error;
        failure = error;
      }
    }
    throw failure;
  }

  private connect({ host, port }: Address) {
    const { tls, sasl } = this.settings;
    // A broker answers a bad token with no error code, but with text where there is otherwise none.
    const checkToken = (answer: Buffer, done: (error: Error | null, answer: Buffer) => void) =>
      done(answer.length > 0 ? new this.client.AuthenticationError('The token is refused.') : null, answer);
    const connection = new this.client.Connection(`drey-${this.runtime.jobName}`, {
      tls,
      sasl: sasl?.mechanism === 'OAUTHBEARER' ? { ...sasl, authBytesValidator: checkToken } : sasl,
      tlsServerName: tls?.servername ?? (tls !== undefined && isIP(host) === 0),
      requestTimeout: REQUEST_TIMEOUT_MS,
    });
    connection.on('error', () => {}); // each request that is under way fails too
    return { connection, ready: Promise.resolve(connection.connect(host, port)) };
  }
}
