import { JavaOutput } from './java/output.ts';
import {
  type KeyedHandle,
  MAGIC,
  MASTER_STATE_MAGIC,
  type Metadata,
  type OperatorHandle,
  type OperatorHandles,
  type StreamHandle,
  type SubtaskHandles,
  TAG,
} from './metadata.ts';

/** The newest that Flink 1.18 reads and that holds no Java objects. */
const WRITTEN_VERSION = 3;

/** Takes only what a canonical savepoint has: streams that are inline or beside the metadata, and no RocksDB files. */
export function encodeMetadata({ checkpointId, masterStates, operators }: Omit<Metadata, 'version'>): Buffer {
  return JavaOutput.bytesOf((out) => {
    out.i32(MAGIC);
    out.i32(WRITTEN_VERSION);
    out.i64(checkpointId);
    out.list(masterStates, (bytes) => {
      out.i32(MASTER_STATE_MAGIC);
      out.sized(bytes);
    });
    out.list(operators, (operator) => writeOperator(out, operator));
  });
}

function writeOperator(out: JavaOutput, operator: OperatorHandles): void {
  out.put(Buffer.from(operator.id, 'hex'));
  out.i32(operator.parallelism);
  out.i32(operator.maxParallelism);
  writeStream(out, operator.coordinator);
  if (operator.hasFinished) out.i32(-1);
  else out.list(operator.subtasks, (subtask) => writeSubtask(out, subtask));
}

function writeSubtask(out: JavaOutput, subtask: SubtaskHandles): void {
  out.i32(subtask.hasFinished ? -subtask.index - 1 : subtask.index);
  if (subtask.hasFinished) return;
  for (const handle of [subtask.operator, subtask.rawOperator])
    out.list(handle ? [handle] : [], (each) => writeOperatorHandle(out, each));
  for (const handle of [subtask.keyed, subtask.rawKeyed]) writeKeyedHandle(out, handle);
  out.i64(0); // two counts of records in flight
}

function writeOperatorHandle(out: JavaOutput, { states, stream }: OperatorHandle): void {
  out.u8(TAG.operator);
  out.list(states, ({ name, mode, offsets }) => {
    out.utf(name);
    out.u8(mode);
    out.list(offsets, (offset) => out.i64(offset));
  });
  writeStream(out, stream);
}

function writeKeyedHandle(out: JavaOutput, handle: KeyedHandle | undefined): void {
  if (handle?.kind === 'rocksdb') throw new TypeError('A canonical savepoint has no RocksDB files.');
  out.u8(!handle ? TAG.none : handle.kind === 'canonical' ? TAG.canonical : TAG.oldKeyGroups);
  if (!handle) return;
  out.i32(handle.firstGroup);
  out.list(handle.offsets, (offset) => out.i64(offset));
  writeStream(out, handle.stream);
}

function writeStream(out: JavaOutput, stream: StreamHandle | undefined): void {
  out.u8(!stream ? TAG.none : stream.kind === 'inline' ? TAG.inline : TAG.relative);
  if (!stream) return;
  // Flink takes two inline streams of one name to be the same, so each is named for its place.
  out.utf(stream.kind === 'inline' ? `inline-${out.at}` : stream.path);
  if (stream.kind === 'inline') out.sized(stream.bytes);
  else out.i64(stream.size);
}
