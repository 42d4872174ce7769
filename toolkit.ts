// The entry point "drey/toolkit": saved state as data.
export { DreyError, type ErrorCode } from './core/errors.ts';
export type { StateKind } from './core/savepoint/model.ts';
export type { RowSchemas, Savepoint, StateRow } from './core/savepoint/savepoint.ts';
export type { OperatorSummary, SavepointSummary, StateSummary } from './core/savepoint/summary.ts';
export type {
  QueryOptions,
  QueryResult,
  ResultBatch,
  SqlOptions,
  SqlParameters,
  SqlValue,
} from './core/sql/session.ts';
export { openSavepoint } from './formats/open.ts';
