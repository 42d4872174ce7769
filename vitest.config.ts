import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const source = (name: string) => `${import.meta.dirname}/${name}.ts`;
const EXTERNAL = '**/*.external.test.ts';

export default defineConfig({
  resolve: {
    alias: [
      { find: /^drey$/, replacement: source('index') },
      { find: /^drey\/(\w+)$/, replacement: source('$1') },
    ],
  },
  test: {
    testTimeout: 120_000,
    hookTimeout: 60_000, // removing an installed project is slow on a busy machine
    maxWorkers: Math.min(4, availableParallelism()),
    setupFiles: ['./scripts/own-folder.fixture.ts'],
    ...(process.env.CI && { reporters: ['default', './scripts/tally-reporter.mjs'] }),
    projects: [
      { extends: true, test: { name: 'main', exclude: [EXTERNAL, 'node_modules', 'dist', 'starter'], isolate: false } },
      // These need a package registry, another program, or the folder ../shared. Without it they fail.
      { extends: true, test: { name: 'external', include: [EXTERNAL], testTimeout: 300_000 } },
    ],
  },
});
