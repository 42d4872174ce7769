// Counts words as they come. Shows flatMap, keyBy and a keyed reduce, which emits a word's new total each time.
// The totals are state: add --savepoint FOLDER, and `drey sql FOLDER "FROM counts.reduced"` lists them.
//
//   npx drey run examples/word-count.ts
import { arraySource, defineJob, z } from 'drey';

const Count = z.object({ word: z.string(), count: z.int32() });

const LINES = ['To be, or not to be,', 'that is the question.'];

function wordsOf(line: string): string[] {
  return line.toLowerCase().match(/\p{L}+/gu) ?? [];
}

export default defineJob('word-count', (job) => {
  job
    .source('lines', arraySource(LINES))
    .flatMap(wordsOf)
    .map((word) => ({ word, count: 1 }))
    .keyBy(({ word }) => word)
    .reduce('counts', (total, next) => ({ word: total.word, count: total.count + next.count }), { schema: Count })
    .sink('print', { write: ({ word, count }) => console.log(`${word}: ${count}`) });
});
