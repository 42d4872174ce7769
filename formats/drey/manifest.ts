import { readFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import protobuf from 'protobufjs';
import { DreyError, messageOf } from '../../core/errors.ts';
import { MAX_PARALLELISM_LIMIT } from '../../core/keys/key-groups.ts';
import {
  type Chunk,
  isKeyed,
  KEYED_KINDS,
  OPERATOR_KINDS,
  type OperatorInfo,
  type SavepointInfo,
  type StateInfo,
} from '../../core/savepoint/model.ts';
import { damaged, demand, Refusal } from './damage.ts';
import { fromTypeMessage, type TypeMessage, toTypeMessage } from './type-message.ts';

export const FORMAT_VERSION = 1;

export interface ChunkEntry extends Omit<Chunk, 'read'> {
  readonly file: string;
  readonly crc32: number;
  readonly deadBits?: Uint8Array;
  readonly deadRows?: number;
}

export interface StateEntry extends StateInfo {
  readonly chunks: readonly ChunkEntry[];
}

export type Manifest = SavepointInfo<StateEntry>;

interface FileMessage {
  readonly formatVersion: number;
  readonly manifest: Uint8Array;
  readonly crc32: number;
}

interface StateMessage extends Pick<StateEntry, 'name' | 'windowed' | 'windows' | 'version' | 'chunks'> {
  readonly kind: string;
  readonly valueType: TypeMessage | null;
  readonly mapKeyType: TypeMessage | null;
  readonly ttl: { after: number; eventClock: boolean; refreshOnRead: boolean; returnExpired: boolean } | null;
}

interface OperatorMessage extends Omit<OperatorInfo, 'keyType' | 'states'> {
  readonly keyType: TypeMessage | null;
  readonly states: readonly StateMessage[];
}

const { root } = protobuf.parse(readFileSync(new URL('manifest.proto', import.meta.url), 'utf8'));

function encode(name: string, object: object): Uint8Array {
  const type = root.lookupType(name);
  return type.encode(type.fromObject(object)).finish();
}

function decode<Message>(name: string, bytes: Uint8Array): Message {
  const type = root.lookupType(name);
  return type.toObject(type.decode(bytes), { defaults: true, longs: Number, enums: String }) as Message;
}

const enumName = (kind: string) => kind.toUpperCase().replace('-', '_');

export function encodeManifest(savepoint: Manifest): Uint8Array {
  const operators = savepoint.operators.map((operator) => ({
    ...operator,
    keyType: operator.keyType && toTypeMessage(operator.keyType),
    states: operator.states.map((state) => ({
      ...state,
      kind: enumName(state.kind),
      valueType: toTypeMessage(state.valueType),
      mapKeyType: state.mapKeyType && toTypeMessage(state.mapKeyType),
      ttl: state.ttl && { ...state.ttl, eventClock: state.ttl.clock === 'event' },
    })),
  }));
  const manifest = encode('Manifest', { ...savepoint, operators });
  return encode('ManifestFile', { formatVersion: FORMAT_VERSION, manifest, crc32: crc32(manifest) });
}

export function decodeManifest(bytes: Uint8Array, path: string): Manifest & { formatVersion: number } {
  try {
    const { formatVersion, ...file } = decode<FileMessage>('ManifestFile', bytes);
    if (formatVersion > FORMAT_VERSION) {
      const message = `${path} has format version ${formatVersion}, and this drey reads up to version ${FORMAT_VERSION}.`;
      throw new DreyError('UNSUPPORTED_VERSION', message, { hint: 'Upgrade drey.' });
    }
    demand(formatVersion > 0 && file.manifest.length > 0, 'it is empty or cut short');
    demand(crc32(file.manifest) === file.crc32, 'its checksum does not match');
    const manifest = decode<Omit<Manifest, 'operators'> & { operators: OperatorMessage[] }>('Manifest', file.manifest);
    demand(areDistinct(manifest.operators.map(({ uid }) => uid)), 'a uid is repeated');
    return { ...manifest, formatVersion, operators: manifest.operators.map(readOperator) };
  } catch (error) {
    throw error instanceof DreyError ? error : damaged(path, problemOf(error), error);
  }
}

function problemOf(error: unknown): string {
  return error instanceof Refusal ? error.message : `it is cut short or garbled (${messageOf(error)})`;
}

const areDistinct = (names: readonly string[]) => new Set(names).size === names.length;

function readOperator(message: OperatorMessage): OperatorInfo<StateEntry> {
  const { uid, role, parallelism, maxParallelism, watermark } = message;
  const states = message.states.map(readState);
  demand(
    parallelism >= 1 && parallelism <= maxParallelism && maxParallelism <= MAX_PARALLELISM_LIMIT,
    `operator "${uid}" has an impossible parallelism`,
  );
  demand(areDistinct(states.map(({ name }) => name)), `operator "${uid}" repeats a state's name`);
  const keyType = message.keyType || states.some(isKeyed) ? fromTypeMessage(message.keyType) : undefined;
  return { uid, role, parallelism, maxParallelism, watermark, keyType, states };
}

function readState({ name, windowed, windows, version, ttl, chunks, ...message }: StateMessage): StateEntry {
  const kind = [...KEYED_KINDS, ...OPERATOR_KINDS].find((candidate) => enumName(candidate) === message.kind);
  demand(kind, `state "${name}" is of an unknown kind`);
  for (const { file } of chunks)
    demand(/^(chunks\/)?\w[\w.-]*$/.test(file), `state "${name}" names a file outside its folder`);
  return {
    name,
    kind,
    windowed,
    windows,
    version,
    valueType: fromTypeMessage(message.valueType),
    mapKeyType: kind === 'map' || kind === 'broadcast' ? fromTypeMessage(message.mapKeyType) : undefined,
    ttl: ttl
      ? {
          after: ttl.after,
          clock: ttl.eventClock ? 'event' : 'processing',
          refreshOnRead: ttl.refreshOnRead,
          returnExpired: ttl.returnExpired,
        }
      : undefined,
    chunks: chunks.map((chunk) => ({
      ...chunk,
      keyGroups: chunk.keyGroups ?? undefined,
      stamps: chunk.stamps ?? undefined,
    })),
  };
}
