// The entry point "drey/toolkit": saved state as data.
export { DreyError, type ErrorCode } from './core/errors.ts';
export type { StateKind } from './core/savepoint/model.ts';
export type { Finding, Problem } from './core/savepoint/restore-plan.ts';
export type { RowSchemas, Savepoint, StateRow } from './core/savepoint/savepoint.ts';
export type { FailedRow } from './core/savepoint/state-plan.ts';
export type { OperatorSummary, SavepointSummary, StateSummary } from './core/savepoint/summary.ts';
export type { ColumnOutline, TableOutline } from './core/sql/outline.ts';
export type {
  QueryOptions,
  QueryResult,
  ResultBatch,
  SqlParameters,
  SqlValue,
} from './core/sql/session.ts';
export { DROP } from './core/state/migrator.ts';
export type { BootstrapOptions, RowSource } from './core/tools/bootstrap.ts';
export type { CheckOptions, CheckReport } from './core/tools/check.ts';
export type { CompactOptions } from './core/tools/compact.ts';
export type { ConvertOptions } from './core/tools/convert.ts';
export type { Change, DiffOptions, DiffReport, StateDiff } from './core/tools/diff.ts';
export type { EditOptions } from './core/tools/edit.ts';
export type { Estimate, EstimateOptions } from './core/tools/estimate.ts';
export type { FoundRow, Receipt } from './core/tools/find.ts';
export type { Footprint } from './core/tools/footprint.ts';
export type { MigrateOptions, MigrationLog, Sample } from './core/tools/migrate.ts';
export type { RowChange } from './core/tools/row-diff.ts';
export type { OperatorSize, Projection, SizeOptions, SizeReport, StateSize } from './core/tools/size.ts';
export type { ToolOptions, ToolProgress } from './core/tools/task.ts';
export type { Time } from './core/tools/time-options.ts';
export type { VerifyReport } from './core/tools/verify.ts';
export type { AgainstOption, MigratorsOption } from './engine/flink-tools.ts';
export { bootstrap, check, convert, estimate, type JobOption, migrate } from './engine/tools.ts';
export { type ExportedFile, type ExportOptions, exportSavepoint } from './formats/export.ts';
export {
  type FlinkDecoder,
  type FlinkDecoders,
  type FlinkInput,
  type FlinkOutput,
  flinkDecoder,
  protobufDecoder,
} from './formats/flink/decoder.ts';
export type { FlinkOptions } from './formats/flink/options.ts';
export type { FlinkMigrators } from './formats/flink/upgrade/migrate.ts';
export { type ListedSavepoint, listSavepoints } from './formats/listing.ts';
export { type OpenOptions, openSavepoint, type SavepointLike } from './formats/open.ts';
export type { WriteOptions, WriteReport } from './formats/publish.ts';
export { compact, diff, edit, find, size, verify } from './formats/tools.ts';
