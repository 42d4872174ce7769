// The entry point "drey/testing": jobs and functions under a clock and inputs that a test controls.
export {
  type FunctionHarness,
  type FunctionOptions,
  testFunction,
  testStream,
} from './engine/testing/function-harness.ts';
export type { Harness, Timer } from './engine/testing/harness.ts';
export { type JobHarness, testJob } from './engine/testing/job-harness.ts';
export type { Emitted, HarnessOptions } from './engine/testing/rig.ts';
