// Through the built command, because the test runner would load the job in its own way.
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { drey } from '../cli/drey.fixture.ts';
import { scratch } from '../core/scratch.fixture.ts';

const IMPORT = "import { defineJob, generatorSource, z } from 'drey';";
const printing = (value) => `defineJob('j', (job) => {
  job.source('one', generatorSource({ count: 1, generate: () => ${value} }))
    .sink('print', { write: (value) => console.log(JSON.stringify(value)) });
})`;

function printed(at, path) {
  const { status, stdout, stderr } = drey(['run', path], { cwd: at() });
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

test('a library call takes a job file by its URL', async () => {
  const at = scratch({ 'my job #1.ts': `${IMPORT} export default ${printing('undefined')};` });
  const { runJob } = await import('../dist/index.js');
  expect((await runJob(pathToFileURL(at('my job #1.ts')), { checkpointDir: at('state') })).job).toBe('j');
});

const PACKAGES = {
  'node_modules/modern/package.json': '{ "type": "module", "exports": { "import": "./main.js" } }',
  'node_modules/modern/main.js': 'export const modern = import.meta.filename;',
  'node_modules/classic/index.js': 'exports.classic = __filename;',
};

test('a TypeScript job imports its siblings, its packages and zod, from any folder', () => {
  const at = scratch({
    ...PACKAGES,
    'package.json': '{ "type": "commonjs" }',
    'my jobs (1) #%/unit.ts': 'export enum Unit { Mile = 1609 }',
    'my jobs (1) #%/rates.json': '{ "rate": 2 }',
    'my jobs (1) #%/job.ts': `${IMPORT}
      import { z as viaZod } from 'zod';
      import { z as viaSubpath } from 'zod/v4';
      import { openSavepoint } from 'drey/toolkit';
      import { modern } from 'modern';
      import { classic } from 'classic';
      import { Unit } from './unit.js';
      import rates from './rates.json';
      const oneZod: boolean = await Promise.resolve(viaZod.string === z.string && viaSubpath.string === z.string);
      export default ${printing('[Unit.Mile * rates.rate, oneZod, typeof openSavepoint, modern, classic]')};`,
  });
  const packages = [at('node_modules/modern/main.js'), at('node_modules/classic/index.js')];
  expect(printed(at, 'my jobs (1) #%/job.ts')).toEqual([3218, true, 'function', ...packages]);
});

test('each ES module knows its own place', () => {
  const at = scratch({
    ...PACKAGES,
    'lib/place.js': `const { dirname } = import.meta;
      export default [dirname, import.meta.resolve('./data.csv'), import.meta.resolve('classic')];`,
    'job.mjs': `#!/usr/bin/env -S drey run
      ${IMPORT}
      import { createRequire } from 'node:module';
      import place from './lib/place.js';
      const require = createRequire(import.meta.url);
      const __dirname = 'mine';
      export default ${printing("[...place, import.meta.filename, require.resolve('./lib/place.js'), __dirname]")};`,
  });
  const urls = ['lib/data.csv', 'node_modules/classic/index.js'].map((path) => pathToFileURL(at(path)).href);
  expect(printed(at, 'job.mjs')).toEqual([at('lib'), ...urls, at('job.mjs'), at('lib/place.js'), 'mine']);
});

test('so does each CommonJS module', () => {
  const at = scratch({
    ...PACKAGES,
    'lib/place.cjs': "module.exports = [__dirname, require.resolve('./place.cjs'), require('node:path').sep];",
    'job.cjs': `const { defineJob, generatorSource } = require('drey');
      module.exports = ${printing("[...require('./lib/place.cjs'), __filename, require('classic').classic]")};`,
  });
  const places = [at('lib'), at('lib/place.cjs'), '/', at('job.cjs'), at('node_modules/classic/index.js')];
  expect(printed(at, 'job.cjs')).toEqual(places);
});

test.each([
  ['absent.ts', undefined, 'There is no job file absent.ts'],
  ['.', undefined, '. is a folder'],
  ['job.py', 'pass', 'job.py is not named like a job file'],
  ['job.ts', '\nconst x: = 1;', 'job.ts:2:10: Unexpected "="'],
  ['job.ts', 'import.meta.url;\nconst x: = 1;', 'job.ts:2:10: Unexpected "="'],
  ['job.js', "import 'absent';", 'job.js:1:8: Could not resolve "absent"'],
  ['job.ts', 'export const job = 1;', 'The default export of job.ts is undefined'],
  ['job.ts', "type A = 1;\n\nthrow new Error(import.meta.url && 'early');", 'Error: early\n    at job.ts:3:7'],
])('%s holding %j is refused', (path, source, message) => {
  const at = scratch(source === undefined ? {} : { [path]: source });
  const { status, stderr } = drey(['run', path], { cwd: at() });
  expect(status).toBe(1);
  expect(stderr).toContain(message);
  expect(stderr).toMatch(/^error: .*\n(.*\n)?hint: .*\n$/);
});
