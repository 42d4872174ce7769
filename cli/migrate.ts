import type { FailedRow } from '../core/savepoint/state-plan.ts';
import type { MigrateOptions, Sample } from '../core/tools/migrate.ts';
import { counted } from '../core/units.ts';
import { migrate as migrateFor } from '../engine/tools.ts';
import type { Destination } from '../formats/publish.ts';
import { describeFindings } from './check.ts';
import { brief, describeRow, failUnless, heading, type JobFlags, printReport, withProgress } from './report.ts';
import { say } from './terminal.ts';
import { describeWritten } from './writers.ts';

export async function migrate(path: string, out: Destination, flags: MigrateOptions & JobFlags): Promise<void> {
  const onFailure = ({ table, key, message }: FailedRow) => say(`${table}, key ${brief(key)}: ${message}`);
  const report = await withProgress((options) =>
    migrateFor(path, out, { ...flags, ...options, params: flags.param, onFailure }),
  );
  const { findings, samples, failed } = report;
  await printReport(report, flags, () => [
    describeFindings(findings),
    ...(flags.dryRun
      ? Array.from(new Set(samples.map(({ table }) => table)), (table) => describeSamples(table, samples))
      : []),
    ...(failed > 0 ? [`${counted(failed, 'row')} would fail, so nothing would be written.`] : describeWritten(report)),
  ]);
  failUnless(failed === 0);
}

function describeSamples(table: string, all: readonly Sample[]): string {
  const samples = all.filter((sample) => sample.table === table);
  const lines = samples.flatMap(({ before, after }) => [
    `  ${describeRow(before)}`,
    `→ ${after ? describeRow(after) : 'dropped'}`,
  ]);
  return [heading(table), ...lines].join('\n');
}
