// Charts and previews: the reports of the tools, as text that scrolls. The browser changes nothing, and shows the command that would.
import { literal } from '../../core/sql/names.ts';
import { counted } from '../../core/units.ts';
import { compact, diff, type Savepoint, type SizeReport, type StateSummary, size } from '../../toolkit.ts';
import { describeDiff } from '../diff.ts';
import { heading, joinParts } from '../report.ts';
import { describeSize } from '../size.ts';
import { harmless, shellQuoted, styled } from '../terminal.ts';
import { wrapped } from '../text-width.ts';
import { describeWritten } from '../writers.ts';
import { Cursor } from './cursor.ts';
import type { Binding, Navigator, Screen } from './screen.ts';
import { type Watch, Work } from './work.ts';

const CHART_HEIGHT = 4;

/** What a report is narrowed to. */
export interface Focus {
  readonly uid?: string;
  readonly state?: StateSummary;
}

type Lines = (width: number) => readonly string[];

export function textScreen(title: string, savepoint: Savepoint | undefined, linesOf: Lines, work?: Work): Screen {
  let [count, height] = [0, 1];
  const cursor = new Cursor(() => Math.max(1, count - height + 1));
  return {
    ...{ title, savepoint, work },
    get position() {
      return count > height ? `lines ${cursor.at + 1} to ${cursor.at + height} of ${count}` : undefined;
    },
    bindings: () => cursor.bindings(),
    render(width, room) {
      const lines = [
        ...(work?.errorLines(width) ?? []),
        ...linesOf(width).flatMap((line) => (line.includes('\x1b') ? line : wrapped(line, width))),
      ];
      [count, height] = [lines.length, room];
      cursor.visible(room);
      return lines.slice(cursor.at, cursor.at + room);
    },
  };
}

export function reportBindings(navigator: Navigator, savepoint: Savepoint, focus: Focus): Binding[] {
  const { path } = savepoint.contents;
  const show = (title: string, sql: string | undefined, make: (watch: Watch) => Promise<Lines>) => {
    const work = new Work(navigator.changed);
    let linesOf: Lines = () => [];
    work.start('Reading', (watch) => make(watch).then((made) => () => (linesOf = made)));
    navigator.open(
      Object.assign(
        textScreen(title, savepoint, (width) => linesOf(width), work),
        { sql },
      ),
    );
  };
  const table = focus.state && `${focus.state.uid}.${focus.state.name}`;
  const named = focus.state ? ` AND name = ${literal(focus.state.name)}` : '';
  const where = focus.uid === undefined ? '' : ` WHERE uid = ${literal(focus.uid)}${named}`;

  const charts = () =>
    show(
      'charts',
      `SELECT uid, name, rows, stored_bytes, raw_bytes FROM _states${where} ORDER BY raw_bytes DESC`,
      async ({ tool }) => {
        const report = await size(savepoint, { ...tool, only: table ?? focus.uid });
        return (width) => linesIn([...describeSize(report), ...skewCharts(report, width)]);
      },
    );

  const compaction = (ttl = '') =>
    show('compaction', undefined, async ({ tool }) => {
      const report = await compact(savepoint, undefined, {
        ...tool,
        dryRun: true,
        ttl: ttl === '' ? {} : { [table!]: ttl },
      });
      const removed = report.before!.rows - report.rows;
      const command = commandLine('compact', path, 'NEW_FOLDER', ...(ttl === '' ? [] : ['--ttl', `${table}=${ttl}`]));
      return () =>
        linesIn([
          `Compaction would remove ${counted(removed, 'row')}. To do it:\n${command}`,
          ...describeWritten(report),
        ]);
    });

  const differences = (other: string) =>
    show(`diff from ${other}`, undefined, async ({ tool }) => {
      const report = await diff(other, savepoint, { ...tool, limit: 20 });
      return () => linesIn([commandLine('diff', other, path), ...describeDiff(report)]);
    });

  const preview = () =>
    focus.state
      ? navigator.ask('TTL to try, such as 7d (empty: as saved)', '', (ttl) => compaction(ttl.trim()))
      : compaction();
  return [
    { keys: ['c'], does: 'charts of size, age and skew', hint: 'charts', run: charts },
    { keys: ['p'], does: 'preview what compaction would remove', hint: 'compaction', run: preview },
    {
      keys: ['d'],
      does: 'differences from another savepoint',
      hint: 'diff',
      run: () => navigator.ask('The earlier savepoint', '', differences),
    },
  ];
}

const linesIn = (parts: Parameters<typeof joinParts>[0]) => joinParts(parts).trimEnd().split('\n');

/** Without style, so that a long one is wrapped and not cut. */
function commandLine(...words: string[]): string {
  const typed = words.map((word) => (/^[\w./=:-]+$/.test(word) ? word : shellQuoted(word)));
  return harmless(`$ drey ${typed.join(' ')}`);
}

/** A column for each key group, or for the largest among some neighbours where there is no room for all. */
function skewCharts({ operators }: SizeReport, width: number): string[] {
  return operators.flatMap(({ uid, keyGroups }) => {
    if (!keyGroups) return [];
    const { bytes } = keyGroups;
    const step = Math.ceil(bytes.length / (width - 2));
    const columns = Array.from({ length: Math.ceil(bytes.length / step) }, (_, index) =>
      Math.max(...bytes.slice(index * step, (index + 1) * step)),
    );
    const eighths = columns.map((each) => Math.ceil((8 * CHART_HEIGHT * each) / Math.max(...columns)));
    const rows = Array.from({ length: CHART_HEIGHT }, (_, row) =>
      eighths.map((each) => ' ▁▂▃▄▅▆▇█'[Math.max(0, Math.min(8, each - 8 * (CHART_HEIGHT - 1 - row)))]).join(''),
    );
    const axis = styled('dim', `0${String(bytes.length - 1).padStart(columns.length - 1)}`);
    return [`${heading(uid)}  bytes by key group`, ...rows, axis].join('\n  ');
  });
}
