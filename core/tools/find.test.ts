import { expect, test } from 'vitest';
import { decimal, mapState, valueState, z } from '../../index.ts';
import { edit, find } from '../../toolkit.ts';
import { rowsOf } from '../savepoint/jobs.fixture.ts';
import { folders, saved } from './tools.fixture.ts';

const Place = z.object({ site: z.string(), sensor: z.int32().nullish() });
const PLACES = [{ site: 'a', sensor: 0 }, { site: '0', sensor: 2 }, { site: 'a' }, { site: '["x"]', sensor: null }];

// Each search is a value, and the indexes of the keys that it finds.
test.each([
  [
    'text',
    z.string(),
    ['7', '07', ''],
    [
      ['7', [0]],
      [7, [0]],
      ['', [2]],
      ['8', []],
    ],
  ],
  [
    'integers',
    z.int32(),
    [7, -7, 0],
    [
      [7, [0]],
      ['-7', [1]],
      [7n, [0]],
      [7.5, []],
      ['', []],
      [2 ** 32 + 7, []],
    ],
  ],
  [
    '64-bit integers',
    z.bigint(),
    [2n ** 60n, 2n ** 60n + 1n, 5n],
    [
      ['1152921504606846977', [1]],
      [5, [2]],
    ],
  ],
  [
    'numbers',
    z.number(),
    [0.5, 0],
    [
      ['0.5', [0]],
      [0, [1]],
      [-0, [1]],
    ],
  ],
  [
    'decimals',
    decimal(5, 2),
    ['1.50', '15.00'],
    [
      [1.5, [0]],
      ['15', [1]],
      ['1.501', []],
    ],
  ],
  [
    'dates',
    z.date(),
    [new Date('2027-01-31'), new Date(1.7e12)],
    [
      ['2027-01-31', [0]],
      [new Date(1.7e12), [1]],
      [1.7e12, [1]],
      ['1700000000000', [1]],
    ],
  ],
  [
    'objects',
    Place,
    PLACES,
    [
      ['a', [0, 2]],
      [0, [0, 1]],
      [{ site: 'a', sensor: 0 }, [0]],
      ['{"sensor": 2}', [1]],
      [{ site: 'a', other: 1 }, []],
      [{}, []],
      ['["x"]', [3]],
    ],
  ],
  [
    'tuples',
    z.tuple([z.int32(), z.int32()]),
    [
      [1, 2],
      [2, 1],
      [3, 3],
    ],
    [
      [[1, 2], [0]],
      ['[2, 1]', [1]],
      [1, [0, 1]],
    ],
  ],
  [
    'nested objects',
    z.object({ day: z.int32(), at: Place }),
    PLACES.map((at) => ({ day: 9, at })),
    [
      [PLACES[1], [1]],
      [{ at: { site: 'a' } }, [0, 2]],
    ],
  ],
])('keys and map keys are found and erased: %s', async (_, schema, keys, searches) => {
  const next = folders();
  const asKeys = {
    state: { s: valueState(z.int32()) },
    keySchema: schema,
    keys,
    visit: (ctx, n) => ctx.state.s.update(n),
  };
  const asMapKeys = {
    state: { s: mapState(schema, z.int32()) },
    keys: keys.map(() => 'owner'),
    visit: (ctx, n) => ctx.state.s.put(keys[n], n),
  };
  for (const from of [await saved(asKeys), await saved(asMapKeys)]) {
    for (const [value, indexes] of searches) {
      const found = [];
      for await (const row of find(from, value)) found.push(row.value);
      expect([value, found.sort()]).toEqual([value, indexes]);
    }
    const [value, indexes] = searches[0];
    const { path, receipt } = await edit(from, next(), { eraseKeys: [value] });
    expect(receipt).toEqual({
      erased: [{ table: 'op.s', rows: indexes.length }],
      searched: ['op.s'],
      unsearched: ['in.positions'],
    });
    expect((await rowsOf(path, 's')).map((row) => row.value).sort()).toEqual(
      [...keys.keys()].filter((n) => !indexes.includes(n)),
    );
  }
});
