import { copyAny } from '../../core/schema/copy.ts';
import { type GeneratorOptions, generatorSource } from './generator-source.ts';
import { demand } from './options.ts';

/** The elements of an array, in order. The position is an index, so a restore reads what has been added at its end. */
export function arraySource<T>(
  records: readonly T[],
  options: Pick<GeneratorOptions<T>, 'schema' | 'ratePerSecond'> = {},
): ReturnType<typeof generatorSource<T>> {
  demand(Array.isArray(records), 'the argument of arraySource()', records, 'an array');
  return generatorSource({ ...options, count: records.length, generate: (i) => copyAny(records[i]) });
}
