// What "drey run" shows on a terminal while a job runs.
import { formatAge, formatBytes, formatCount, formatSeconds } from '../core/units.ts';
import type { CheckpointReport, JobStatus, OperatorStatus } from '../engine/run/reports.ts';
import { percent } from './report.ts';
import { TableLayout } from './table.ts';
import { styled } from './terminal.ts';
import { cut, wrapped } from './text-width.ts';

const TITLES = ['operator', 'in/s', 'out/s', 'backed up', 'watermark', 'state'];
/** Where there is room, columns are this wide from the start, so that they stand still. */
const [WIDEST, ROOMY] = [['', '9,999,999', '9,999,999', '', '', '999.9 MB'], 79];

/** At most `height` lines that fit in `width`. The first is `summary`. */
export function liveView(
  summary: string,
  { operators, checkpoints, warnings }: JobStatus,
  width: number,
  height: number,
): string[] {
  const paint = (style: Parameters<typeof styled>[0], text: string) => styled(style, cut(text, width), process.stderr);
  const below = [
    paint('dim', describeCheckpoints(checkpoints)),
    ...warnings.flatMap((warning) => wrapped(`! ${warning}`, width)).map((line) => paint('yellow', line)),
  ];
  const room = Math.max(0, height - below.length - 2);
  // Where they do not all fit, those that only pass records on go first.
  const matters = ({ uid, stateBytes }: OperatorStatus) => Number(uid !== undefined) + Number(stateBytes > 0);
  const kept = operators.toSorted((a, b) => matters(b) - matters(a)).slice(0, room);
  const rows = operators.filter((operator) => kept.includes(operator)).map(cellsOf);
  const layout = new TableLayout(
    TITLES.map((title, index) => ({ title, alignRight: index > 0 })),
    width < ROOMY ? rows : [...rows, WIDEST],
    width,
  );
  const [titles, ...lines] = layout
    .rows([TITLES, ...rows])
    .trimEnd()
    .split('\n');
  return [
    paint('bold', summary),
    ...(rows.length > 0 ? [paint('dim', titles!), ...lines.map((line) => cut(line, width))] : []),
    ...below,
  ].slice(0, height);
}

function cellsOf({ label, inPerSecond, outPerSecond, backedUp, watermark, stateBytes }: OperatorStatus): string[] {
  return [
    label,
    ...[inPerSecond, outPerSecond].map((rate) => (rate === undefined ? '' : formatCount(rate))),
    backedUp >= 0.005 ? percent(backedUp, 1) : '',
    watermark === undefined ? '' : formatAge(Date.now() - watermark),
    stateBytes > 0 ? formatBytes(stateBytes) : '',
  ];
}

function describeCheckpoints(checkpoints: readonly CheckpointReport[]): string {
  const last = checkpoints.at(-1);
  if (!last) return 'No checkpoint yet.';
  const slowest = Math.max(...checkpoints.map(({ seconds }) => seconds)) || 1;
  const history = checkpoints.map(({ seconds }) => '▁▂▃▄▅▆▇█'[Math.round((7 * seconds) / slowest)]).join('');
  return `Checkpoint ${last.number} took ${formatSeconds(last.seconds)} and wrote ${formatBytes(last.writtenBytes)} of ${formatBytes(last.storedBytes)}  ${history}`;
}
