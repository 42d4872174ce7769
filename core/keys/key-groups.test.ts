import { expect, test } from 'vitest';
import { z } from '../../index.ts';
import { keyTypeOf } from '../state/descriptors.ts';
import { keyCodec } from './key-codec.ts';
import { keyGroupOf } from './key-groups.ts';
import { Words } from './words.ts';

// The groups are those that Flink gives at max parallelism 128 and 720.
test.each([
  ['alice', [116, 308], z.string()],
  ['Zoë東京😀', [35, 659], z.string()],
  [0, [94, 94], z.int32()],
  [-7, [33, 689], z.int32()],
  [-5_000_000_000, [23, 439], z.int()],
  [-5_000_000_000n, [23, 439], z.bigint()],
  [9_007_199_254_740_993n, [3, 515], z.bigint()],
  [['eu', 42], [68, 324], z.tuple([z.string(), z.int32()])],
  [{ region: 'eu', id: 42 }, [68, 324], z.object({ region: z.string(), id: z.int32() })],
])('key %o is in the groups %j, as in Flink', (key, groups, schema) => {
  const [codec, words] = [keyCodec(keyTypeOf(schema)), new Words()];
  codec.write(key, words);
  const hashCode = codec.hashCode(words);
  expect([keyGroupOf(hashCode, 128), keyGroupOf(hashCode, 720)]).toEqual(groups);
});
