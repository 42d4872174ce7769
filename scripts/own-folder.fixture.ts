// Each test's jobs keep their checkpoints, and its shells their history, apart from all others'.
import { beforeEach } from 'vitest';
import { scratch } from '../core/scratch.fixture.ts';

beforeEach(() => {
  process.env.DREY_CHECKPOINT_DIR = scratch()();
  process.env.DREY_HISTORY = scratch()('history');
});
