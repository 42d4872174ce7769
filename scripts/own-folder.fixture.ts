// Each test's jobs keep their checkpoints apart from all others'.
import { beforeEach } from 'vitest';
import { scratch } from '../core/scratch.fixture.ts';

beforeEach(() => {
  process.env.DREY_CHECKPOINT_DIR = scratch()();
});
