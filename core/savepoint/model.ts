// A savepoint is a set of typed tables. Every format reads into this model and writes from it.
import type { Batch } from '../columns/column.ts';
import { type Type, withoutHooks } from '../schema/types.ts';
import type { Ttl } from '../state/ttl.ts';

export const KEYED_KINDS = ['value', 'list', 'map', 'reducing', 'aggregating', 'timers'] as const;
export const OPERATOR_KINDS = ['operator-list', 'operator-union', 'broadcast'] as const;

export type StateKind = (typeof KEYED_KINDS)[number] | (typeof OPERATOR_KINDS)[number];

export interface StateInfo {
  readonly name: string;
  readonly kind: StateKind;
  /** Of the value, list element, map value or accumulator. */
  readonly valueType: Type;
  readonly mapKeyType?: Type;
  /** Whether a key has one such state for each window. */
  readonly windowed?: boolean;
  /** How the windows are cut, as a job would say it. */
  readonly windows?: string;
  readonly version: number;
  readonly ttl?: Ttl;
}

export interface OperatorInfo<State extends StateInfo = StateInfo> {
  readonly uid: string;
  /** What it does: `source`, `process`, `sink` and so on. */
  readonly role: string;
  readonly parallelism: number;
  readonly maxParallelism: number;
  /** The last real watermark, if there was one. */
  readonly watermark?: number;
  readonly keyType?: Type;
  readonly states: readonly State[];
}

export interface SavepointInfo<State extends StateInfo = StateInfo> {
  readonly job: string;
  readonly createdAt: number;
  /** Taken after all timers and windows were fired. */
  readonly drained: boolean;
  /** The last checkpoint of a finished job, which holds only what its sinks have left to commit. */
  readonly commitOnly?: boolean;
  readonly operators: readonly OperatorInfo<State>[];
}

/** Both ends are included. */
export interface Range {
  readonly min: number;
  readonly max: number;
}

/** Some rows of one state, with what can be known about them without reading them. */
export interface Chunk {
  readonly rows: number;
  readonly storedBytes: number;
  readonly rawBytes: number;
  readonly keyGroups?: Range;
  readonly stamps?: Range;
  /** Synchronous, because SQL pulls rows through a synchronous callback. */
  read(): Batch;
}

/** Within a chunk, keyed rows are in order of key group. The rows of one key are together, even across chunks. */
export interface SavedState extends StateInfo {
  readonly chunks: readonly Chunk[];
}

export interface SavedContents extends SavepointInfo<SavedState> {
  readonly path: string;
  readonly format: string;
  readonly formatVersion: number;
}

/** A state on its way into a savepoint. A chunk that comes unchanged from another is copied, not decoded. */
export interface StateDraft extends StateInfo {
  readonly chunks: Iterable<Chunk> | AsyncIterable<Chunk>;
}

export type SavepointDraft = SavepointInfo<StateDraft>;

/** A writer ends a chunk at whichever of these it reaches first. */
export const CHUNK_ROWS = 65_536;
export const CHUNK_BYTES = 8 << 20;

export const TIMERS: StateInfo = { name: '_timers', kind: 'timers', valueType: { kind: 'date' }, version: 1 };

export function isKeyed({ kind }: Pick<StateInfo, 'kind'>): boolean {
  return (KEYED_KINDS as readonly string[]).includes(kind);
}

/** Whether it can be a uid, or the name of a state or a job. */
export const isName = (name: unknown): name is string =>
  typeof name === 'string' && /^\P{Cc}+$/u.test(name) && name.isWellFormed();

/** Of the sink that an operator gets for late records that have no other place. */
export const lateUidOf = (uid: string) => `${uid}-late`;

/** A state as plain data, with none of the job's code. */
export function storedInfo({
  name,
  kind,
  windowed,
  windows,
  version,
  ttl,
  valueType,
  mapKeyType,
}: StateInfo): StateInfo {
  const types = { valueType: withoutHooks(valueType), mapKeyType: mapKeyType && withoutHooks(mapKeyType) };
  return { name, kind, windowed, windows, version, ttl, ...types };
}

export function total<Measure extends string>(
  chunks: readonly Readonly<Record<NoInfer<Measure>, number>>[],
  measure: Measure,
): number {
  return chunks.reduce((sum, chunk) => sum + chunk[measure], 0);
}

/** The same savepoint, telling `onRead` the rows of each chunk that is read. */
export function observeReads(savepoint: SavedContents, onRead: (rows: number) => void): SavedContents {
  const observe = (chunk: Chunk): Chunk => ({
    ...chunk,
    read() {
      onRead(chunk.rows);
      return chunk.read();
    },
  });
  const operators = savepoint.operators.map((operator) => ({
    ...operator,
    states: operator.states.map((state) => ({ ...state, chunks: state.chunks.map(observe) })),
  }));
  return { ...savepoint, operators };
}
