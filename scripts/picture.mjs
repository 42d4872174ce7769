// Draws docs/browser.svg from the real browser, on the savepoint that "npm run demo" leaves.
import { writeFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { KEYS, Terminal } from './terminal.mjs';

const [COLS, ROWS, CELL, LINE, MARGIN] = [100, 18, 8.4, 18, 12];
const [PAPER, INK] = ['#1b1f27', '#d7dae0'];
const PALETTE = ['#1b1f27', '#e06c75', '#98c379', '#e5c07b', '#61afef', '#c678dd', '#56b6c2', '#d7dae0'];
const escaped = (text) => text.replace(/[&<>]/g, (letter) => `&#${letter.charCodeAt(0)};`);

/** Neighbouring cells of one look, each run with the column at which it starts. */
function runsOf(line) {
  const runs = [];
  for (let column = 0; column < COLS; column++) {
    const cell = line.getCell(column);
    const fill = cell.isInverse() ? PAPER : cell.isFgPalette() ? PALETTE[cell.getFgColor() % 8] : INK;
    const look = `fill="${fill}"${cell.isBold() ? ' font-weight="bold"' : ''}${cell.isDim() ? ' opacity=".6"' : ''}`;
    if (runs.at(-1)?.look !== look) runs.push({ column, look, isInverse: cell.isInverse(), text: '' });
    runs.at(-1).text += cell.getChars() || ' ';
  }
  return runs;
}

function drawn(terminal, index) {
  const height = (ROWS - 1) * LINE + 2 * MARGIN;
  const shapes = terminal.lines.flatMap((line, row) =>
    runsOf(line).flatMap(({ column, look, isInverse, text }) => {
      const [x, y, widthOf] = [
        (MARGIN + column * CELL).toFixed(1),
        MARGIN + row * LINE,
        (text) => (text.length * CELL).toFixed(1),
      ];
      const shown = text.trimEnd();
      return [
        ...(isInverse ? [`<rect x="${x}" y="${y}" width="${widthOf(text)}" height="${LINE}" fill="${INK}"/>`] : []),
        ...(shown
          ? [
              `<text x="${x}" y="${y + 14}" textLength="${widthOf(shown)}" xml:space="preserve" ${look}>${escaped(shown)}</text>`,
            ]
          : []),
      ];
    }),
  );
  return `<g transform="translate(0 ${index * (height + MARGIN)})"><rect width="100%" height="${height}" rx="8" fill="${PAPER}"/>\n${shapes.join('\n')}</g>`;
}

process.chdir(`${import.meta.dirname}/..`);
const terminal = new Terminal('drey browse demo-output/may', { cols: COLS, rows: ROWS });
const screens = [];
const capture = async () => screens.push(await setTimeout(500).then(() => drawn(terminal, screens.length)));
await terminal.until('operator');
await terminal.until('watermark', KEYS.enter);
await terminal.until(/row 1 of[\s\S]*ORD|value\.flights[\s\S]*\d{4}-/, KEYS.enter);
await terminal.until(/↓[\s\S]*LAX/, 'lls');
await capture();
await terminal.until(/in \d tables/, KEYS.enter);
await terminal.until(/0 to 99[\s\S]*flights:/, `${KEYS.enter}j${KEYS.enter}`);
await capture();
terminal.close();

const size = `width="${COLS * CELL + 2 * MARGIN}" height="${screens.length * ((ROWS - 1) * LINE + 3 * MARGIN) - MARGIN}"`;
const font = 'font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14"';
writeFileSync(
  'docs/browser.svg',
  `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${font}>\n<title>drey browse</title>\n${screens.join('\n')}\n</svg>\n`,
);
