import type { OperatorSummary, StateSummary } from '../core/savepoint/summary.ts';
import { describeTtl } from '../core/state/ttl.ts';
import { counted, formatBytes } from '../core/units.ts';
import { openSavepoint } from '../formats/open.ts';
import { printJson } from './report.ts';
import { harmless, print, styled } from './terminal.ts';

export async function inspect(path: string, { json }: { json?: boolean }): Promise<void> {
  const summary = (await openSavepoint(path)).inspect();
  if (json) {
    await printJson(summary);
    return;
  }
  const { job, createdAt, drained, rows, storedBytes, format, formatVersion, operators } = summary;
  const facts = [
    counted(rows, 'row'),
    formatBytes(storedBytes),
    `${format} format ${formatVersion}`,
    ...(drained ? ['drained'] : []),
  ];
  const title = `Job ${styled('bold', harmless(job))}, saved ${createdAt.toJSON()}: ${facts.join(', ')}`;
  await print(`${[title, ...operators.map(describeOperator)].join('\n\n')}\n`);
}

function describeOperator(operator: OperatorSummary): string {
  const { uid, role, keyType, parallelism, maxParallelism, watermark, states } = operator;
  const facts = [
    role,
    keyType && `keyed by ${keyType}`,
    `parallelism ${parallelism} of ${maxParallelism}`,
    watermark && `watermark ${watermark.toJSON()}`,
  ];
  const shown = states.filter(({ kind, rows }) => kind !== 'timers' || rows > 0);
  return [`${styled(['bold', 'cyan'], harmless(uid))}  ${listed(facts)}`, ...shown.flatMap(describeState)].join('\n');
}

function describeState(state: StateSummary): string[] {
  const { name, kind, windowed, rows, storedBytes, version, ttl, mapKeyType, valueType } = state;
  const facts = [
    `${windowed ? 'windowed ' : ''}${kind}`,
    counted(rows, 'row'),
    formatBytes(storedBytes),
    version > 1 && `version ${version}`,
    ttl && `TTL ${describeTtl(ttl)}`,
  ];
  const type = mapKeyType ? `${mapKeyType} → ${valueType}` : valueType;
  return [
    `  ${styled('bold', harmless(name))}  ${listed(facts)}`,
    ...(type ? [`    ${styled('dim', harmless(type))}`] : []),
  ];
}

const listed = (facts: readonly (string | false | undefined)[]) => harmless(facts.filter(Boolean).join(', '));
