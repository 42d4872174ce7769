import type { Change, DiffOptions, DiffReport, StateDiff } from '../core/tools/diff.ts';
import type { RowChange } from '../core/tools/row-diff.ts';
import { counted, formatBytes, formatCount } from '../core/units.ts';
import { diff as compare } from '../formats/tools.ts';
import { brief, describeRow, failUnless, heading, printReport, type ReportFlags, withProgress } from './report.ts';
import { harmless, styled } from './terminal.ts';

const MARKS = { added: styled('green', '+'), removed: styled('red', '-'), changed: styled('yellow', '~') };

export async function diff(before: string, after: string, flags: DiffOptions & ReportFlags): Promise<void> {
  const report = await withProgress((options) => compare(before, after, { ...flags, ...options }));
  await printReport(report, flags, describeDiff);
  failUnless(report.same);
}

export function describeDiff({ same, operators, states }: DiffReport) {
  return [
    same && 'They hold the same state.',
    ...states.map(describeState),
    operators.map(({ uid, changes }) => `${heading(uid)}  ${changes.map(describeChange).join('; ')}`).join('\n'),
  ];
}

function describeChange({ what, before, after }: Change): string {
  if (what === 'role') return before === undefined ? 'added' : 'removed';
  return harmless(`${what}: ${before ?? 'none'} → ${after ?? 'none'}`);
}

function describeState({ table, before, after, schema, keys, rows, fields = {}, samples = [] }: StateDiff): string {
  const { rows: count, storedBytes } = (after ?? before)!;
  if (!before || !after)
    return `${heading(table)}  ${after ? 'added' : 'removed'}, with ${counted(count, 'row')} (${formatBytes(storedBytes)})`;
  const gain = after.rows - before.rows;
  const growth =
    gain === 0 || before.rows === 0 ? '' : ` (${gain > 0 ? '+' : ''}${((100 * gain) / before.rows).toFixed(1)}%)`;
  const listed = (counts: object) =>
    Object.entries(counts)
      .flatMap(([what, count]) => (count > 0 ? `${formatCount(count)} ${what}` : []))
      .join(', ');
  const byField = Object.entries(fields).map(([name, count]) => harmless(`${name} in ${counted(count, 'row')}`));
  const lines = [
    ...schema.map(describeChange),
    keys ? listed(keys) && `keys: ${listed(keys)}` : 'The rows cannot be paired, since their keys are of other types.',
    rows && listed(rows) !== listed(keys!) && `rows: ${listed(rows)}`,
    byField.length > 0 && `changed: ${byField.join(', ')}`,
    ...samples.map(describeSample),
  ];
  const title = `${heading(table)}  ${formatCount(before.rows)} → ${counted(after.rows, 'row')}${growth}, ${formatBytes(before.storedBytes)} → ${formatBytes(storedBytes)}`;
  return [title, ...lines.filter(Boolean)].join('\n  ');
}

function describeSample({ change, row, before, after }: RowChange): string {
  const fields = Object.keys((after ?? before)!).map((name) => {
    const sides = [before, after].flatMap((side) => (side ? brief(side[name], 60) : []));
    return `${harmless(name)} ${sides.join(' → ')}`;
  });
  return `${MARKS[change]} ${describeRow(row)}${fields.length > 0 ? ': ' : ''}${fields.join(', ')}`;
}
