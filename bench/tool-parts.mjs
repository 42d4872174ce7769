import { rmSync } from 'node:fs';
import { script } from './engine-parts.mjs';
import { keys, medians, report } from './report.mjs';
import { command, drey, here, scratch } from './sides.mjs';

function tools() {
  const [saved, changed, out, job] = [scratch(), scratch(), scratch(), here('many-keys.ts')];
  drey({ keys }, { savepoint: saved, checkpointInterval: '1d' }, 'many-keys.ts');
  command('edit', saved, changed, '--sql', 'UPDATE stats SET value.count = 2 WHERE value.total % 100 = 0');
  const commands = {
    inspect: ['inspect', saved],
    size: ['size', saved],
    verify: ['verify', saved],
    'find one key': ['find', saved, 'u12345'],
    'compact, half of each chunk expired': ['compact', saved, out, '--ttl', 'stats.stats=500s'],
    'export to Parquet': ['export', saved, out],
    migrate: ['migrate', saved, out, '--job', job, '--param', 'version=2'],
    'diff, 1% changed': ['diff', saved, changed],
    'edit one key': ['edit', saved, out, '--sql', "UPDATE stats SET value.count = 2 WHERE key = 'u12345'"],
    'edit the max parallelism': ['edit', saved, out, '--max-parallelism', '1024'],
  };
  for (const [name, args] of Object.entries(commands)) {
    const { seconds, peakRssMB } = medians(() => rmSync(out, { recursive: true, force: true }) ?? command(...args));
    report(`${name}, ${keys / 1e6} million keys`, 's', seconds);
    report('  peak memory', 'MB', peakRssMB);
  }
  script('browser.mjs', saved);
}

export const TOOL_PARTS = { tools, estimates: () => script('estimates.mjs', String(keys)) };
