// The entry point "drey": defining and running jobs.
export { z } from 'zod';
export { DreyError, type ErrorCode } from './core/errors.ts';
export { bytes, decimal } from './core/schema/scalars.ts';
export {
  listState,
  type Migrator,
  mapState,
  migrator,
  type StateDescriptor,
  type StateOptions,
  valueState,
} from './core/state/descriptors.ts';
export type * from './core/state/handles.ts';
export type { TtlOptions } from './core/state/ttl.ts';
export type { Duration } from './core/time.ts';
export type * from './engine/api/connectors.ts';
export type * from './engine/api/functions.ts';
export { defineJob, type Job, type JobDefinition, type JobOptions } from './engine/api/job.ts';
export type { DataStream, KeyedStream } from './engine/api/streams.ts';
export { fileSink } from './engine/connectors/file-sink.ts';
export { type FileSourceOptions, fileSource } from './engine/connectors/file-source.ts';
export { type GeneratorOptions, generatorSource } from './engine/connectors/generator-source.ts';
export { loadJob } from './engine/load-job.ts';
export { type RunOptions, type RunProgress, type RunSummary, runJob } from './engine/run-job.ts';
