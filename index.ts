// The entry point "drey": defining and running jobs.
export { z } from 'zod';
export { DreyError, type ErrorCode } from './core/errors.ts';
export { bytes, decimal } from './core/schema/scalars.ts';
export type { Size } from './core/size.ts';
export {
  aggregatingState,
  broadcastState,
  listState,
  mapState,
  migrator,
  operatorListState,
  reducingState,
  type StateDescriptor,
  type StateOptions,
  unionListState,
  type VersionOptions,
  valueState,
} from './core/state/descriptors.ts';
export type { Aggregation, ReduceFunction } from './core/state/fold.ts';
export type {
  AggregatingState,
  BroadcastState,
  ListState,
  MapState,
  ReadonlyBroadcastState,
  ReducingState,
  ValueState,
} from './core/state/handles.ts';
export { DROP, type Migrator } from './core/state/migrator.ts';
export type { TtlOptions } from './core/state/ttl.ts';
export type { Duration } from './core/time.ts';
export type { AsyncContext, AsyncFunction, AsyncOptions, RetryOptions, RichAsyncFunction } from './engine/api/async.ts';
export type { BroadcastConnectedStream, ConnectedStreams, IntervalJoined } from './engine/api/connected-streams.ts';
export type {
  Sink,
  Source,
  SourceBatch,
  SourceOptions,
  SplitContext,
  SplitReader,
  TransactionContext,
  TransactionWriter,
  TwoPhaseSink,
  WatermarkOptions,
} from './engine/api/connectors.ts';
export type {
  BroadcastContext,
  BroadcastProcessFunction,
  Collector,
  CoProcessFunction,
  FilterFunction,
  FlatMapFunction,
  KeyedBroadcastContext,
  KeyedBroadcastProcessFunction,
  KeyedCoProcessFunction,
  KeyedProcessContext,
  KeyedProcessFunction,
  MapFunction,
  NoState,
  OnTimerContext,
  ProcessContext,
  ProcessFunction,
  ReadsBroadcast,
  RichContext,
  RichFilterFunction,
  RichFlatMapFunction,
  RichMapFunction,
  RuntimeContext,
  TimeDomain,
  TimerService,
} from './engine/api/functions.ts';
export { defineJob, type Job, type JobDefinition, type JobOptions } from './engine/api/job.ts';
export { type FailedRecord, type OutputTag, outputTag } from './engine/api/output-tag.ts';
export type { BroadcastVariable, CachedFile, Logger, LogLevel, LogLine } from './engine/api/runtime-context.ts';
export type { BroadcastStream, DataStream, KeyedStream, Placed } from './engine/api/streams.ts';
export type { WindowedStream } from './engine/api/windowed-stream.ts';
export type {
  AggregateFunction,
  Firing,
  IntervalJoinOptions,
  ProcessJoinFunction,
  ProcessWindowFunction,
  Window,
  WindowContext,
  WindowOptions,
} from './engine/api/windows.ts';
export { arraySource } from './engine/connectors/array-source.ts';
export { type FileSinkOptions, fileSink } from './engine/connectors/file-sink.ts';
export { type FileSourceOptions, fileSource } from './engine/connectors/file-source.ts';
export { type GeneratorOptions, generatorSource } from './engine/connectors/generator-source.ts';
export { type IterableContext, iterableSource } from './engine/connectors/iterable-source.ts';
export type { FormatOptions } from './engine/connectors/output-format.ts';
export { stdoutSink } from './engine/connectors/stdout-sink.ts';
export { controlJob, listJobs, type RestingJob } from './engine/control/client.ts';
export { loadJob } from './engine/load-job.ts';
export type { Counter, Histogram, Meter } from './engine/metrics/instruments.ts';
export type { Metric, MetricGroup } from './engine/metrics/metric-group.ts';
export type { RunOptions } from './engine/run/options.ts';
export type {
  CheckpointReport,
  JobControls,
  JobStatus,
  OperatorStatus,
  RunProgress,
  RunSummary,
  SavepointReport,
  StopOptions,
} from './engine/run/reports.ts';
export type { RunningJob } from './engine/run/run.ts';
export { runJob, startJob } from './engine/run/start-job.ts';
export type { SourceStatus } from './engine/runtime/source-status.ts';
export { countWindow, session, sliding, tumbling, type WindowAssigner } from './engine/windows/assigners.ts';
