import type { Finding } from '../core/savepoint/restore-plan.ts';
import type { CheckOptions } from '../core/tools/check.ts';
import { counted, formatCount } from '../core/units.ts';
import { check as checkJob } from '../engine/tools.ts';
import { failUnless, type JobFlags, percent, printReport, table, withProgress } from './report.ts';
import { harmless, styled } from './terminal.ts';

export async function check(path: string, flags: CheckOptions & JobFlags): Promise<void> {
  const report = await withProgress((options) => checkJob(path, { ...flags, ...options, params: flags.param }));
  const { ok, states, problems } = report;
  const expiring = states.filter((state) => state.expiring > 0);
  const hasMigrators = states.some(({ verdict }) => verdict === 'migrates');
  await printReport(report, flags, () => [
    describeFindings(states),
    expiring
      .map(({ uid, state, rows, expiring }) =>
        harmless(`${uid}.${state}: ${counted(expiring, 'row')} (${percent(expiring, rows)}) would expire at once.`),
      )
      .join('\n'),
    expiring.length > 0 && 'To keep them, move their stamps with "drey edit --shift-stamps".',
    ...problems.map(
      ({ message, remedy }) =>
        `${styled('red', 'problem:')} ${harmless(message)}\n${styled('cyan', 'hint:')} ${harmless(remedy)}`,
    ),
    ok
      ? `The job can restore it.${hasMigrators ? ' To try the migrators on every row, run "drey migrate --dry-run".' : ''}`
      : `The job cannot restore it: ${counted(problems.length, 'problem')}.`,
  ]);
  failUnless(ok);
}

export function describeFindings(findings: readonly Finding[]): string {
  const rows = findings.map(({ uid, state, rows, verdict }) => [`${uid}.${state}`, formatCount(rows), verdict]);
  const notes = findings.flatMap(({ uid, state, notes }) => notes.map((note) => harmless(`${uid}.${state}: ${note}`)));
  return [table(['state', '>rows', 'verdict'], rows), ...notes].join('\n');
}
