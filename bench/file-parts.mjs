import { appendFileSync, rmSync } from 'node:fs';
import { events, medians, report } from './report.mjs';
import { agree, drey, here, lines, rateOf, scratch } from './sides.mjs';

const FORMATS = {
  ndjson: { name: 'NDJSON', header: '', line: JSON.stringify },
  csv: { name: 'CSV', header: 'user,kind,amount,at\n', line: (event) => Object.values(event).join(',') },
};
const KINDS = ['view', 'click', 'purchase'];

function write(path, { header, line }, count) {
  appendFileSync(path, header);
  for (let i = 0; i < count; ) {
    let text = '';
    for (const end = Math.min(count, i + 10_000); i < end; i++) {
      const user = `user-${(i * 7919) % 100_000}`;
      text += `${line({ user, kind: KINDS[i % 3], amount: ((i * 31) % 10_000) / 100, at: 1_800_000_000_000 + i })}\n`;
    }
    appendFileSync(path, text);
  }
}

function files() {
  for (const [extension, format] of Object.entries(FORMATS)) {
    const input = `${scratch()}.${extension}`;
    write(input, format, events / 5);
    const found = medians(() => {
      const bare = JSON.parse(lines(process.execPath, [here('file-loop.mjs'), input])[0]);
      const one = drey({ input }, {}, 'file-job.ts');
      const two = drey({ input, splitSize: '8MB' }, { parallelism: 2 }, 'file-job.ts');
      agree(bare, one, two);
      return { bare: rateOf(bare), one: rateOf(one), two: rateOf(two) };
    });
    rmSync(input);
    report(`${format.name} source, with a schema`, 'M/s', found.one, found.bare, 'bare');
    report('  one file on two threads', 'M/s', found.two, found.one, ' one');
  }
}

export const FILE_PARTS = { files };
