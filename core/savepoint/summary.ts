import { describeType } from '../schema/types.ts';
import type { Ttl } from '../state/ttl.ts';
import { isKeyed, type SavedContents, type StateKind, total } from './model.ts';

export interface StateSummary {
  readonly uid: string;
  readonly name: string;
  readonly kind: StateKind;
  readonly windowed: boolean;
  readonly keyType?: string;
  readonly mapKeyType?: string;
  readonly valueType?: string;
  readonly version: number;
  readonly ttl?: Ttl;
  readonly rows: number;
  readonly chunks: number;
  readonly storedBytes: number;
  readonly rawBytes: number;
}

export interface OperatorSummary {
  readonly uid: string;
  readonly role: string;
  readonly parallelism: number;
  readonly maxParallelism: number;
  readonly watermark?: Date;
  readonly keyType?: string;
  readonly states: readonly StateSummary[];
}

/** What a savepoint holds, as plain data. It is made without reading a chunk. */
export interface SavepointSummary {
  readonly path: string;
  readonly format: string;
  readonly formatVersion: number;
  readonly job: string;
  readonly createdAt: Date;
  readonly drained: boolean;
  readonly rows: number;
  readonly storedBytes: number;
  readonly operators: readonly OperatorSummary[];
}

export function summarize(savepoint: SavedContents): SavepointSummary {
  const { path, format, formatVersion, job, createdAt, drained, operators } = savepoint;
  const chunks = operators.flatMap(({ states }) => states.flatMap((state) => state.chunks));
  return {
    path,
    format,
    formatVersion,
    job,
    createdAt: new Date(createdAt),
    drained,
    rows: total(chunks, 'rows'),
    storedBytes: total(chunks, 'storedBytes'),
    operators: operators.map(({ uid, role, parallelism, maxParallelism, watermark, keyType, states }) => ({
      uid,
      role,
      parallelism,
      maxParallelism,
      watermark: watermark === undefined ? undefined : new Date(watermark),
      keyType: keyType && describeType(keyType),
      states: states.map((state) => ({
        uid,
        name: state.name,
        kind: state.kind,
        windowed: state.windowed ?? false,
        keyType: isKeyed(state) ? describeType(keyType!) : undefined,
        mapKeyType: state.mapKeyType && describeType(state.mapKeyType),
        valueType: state.kind === 'timers' ? undefined : describeType(state.valueType),
        version: state.version,
        ttl: state.ttl,
        rows: total(state.chunks, 'rows'),
        chunks: state.chunks.length,
        storedBytes: total(state.chunks, 'storedBytes'),
        rawBytes: total(state.chunks, 'rawBytes'),
      })),
    })),
  };
}
