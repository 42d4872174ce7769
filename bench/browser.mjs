// Times the browser on a real terminal of 200 by 50: from the start to a state's first rows, and from a key to its effect.
import { KEYS, Terminal } from '../scripts/terminal.mjs';

const peak = 'data:text/javascript,process.on("exit", () => console.log("peak", process.resourceUsage().maxRSS >> 10))';
const command = `"${process.execPath}" --import '${peak}' "${import.meta.dirname}/../dist/cli/main.js" browse "${process.argv[2]}"`;
const startedAt = performance.now();
const terminal = new Terminal(command, { cols: 200, rows: 50 });
await terminal.until('operator');

const delays = [];
async function press(keys, wanted) {
  const before = performance.now();
  await terminal.until(wanted, keys);
  delays.push(performance.now() - before);
  await new Promise((resolve) => setTimeout(resolve, 30));
}
/** Moves between two columns for as long as something slow is running. */
async function whileBusy(status) {
  for (let turn = 0; status.test(terminal.text); turn++)
    await press(turn % 2 ? 'h' : 'l', turn % 2 ? /\[key/ : /\[value\./);
}

await press(KEYS.enter, 'viewing');
await press(KEYS.enter, 'value.discount');
await whileBusy(/Reading/);
await terminal.until(/› +u\d/);
const firstRowsSeconds = (performance.now() - startedAt) / 1000;
for (let row = 2; row <= 100; row++) await press('j', `row ${row} of`);
await press('hs', '↓');
await whileBusy(/Reading/);
await press('c', 'charts');
while (/Reading|Measuring/.test(terminal.text)) {
  await press(':', 'Key: ');
  await press(KEYS.ctrlC, (text) => !text.includes('Key: '));
}
const [, megabytes] = /peak (\d+)/.exec(await terminal.until(/peak \d+/, 'q'));

const slowestPressSeconds = Math.max(...delays) / 1000;
console.log(JSON.stringify({ firstRowsSeconds, slowestPressSeconds, peakRssMB: Number(megabytes) }));
