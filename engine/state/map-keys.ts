import { isNumeric } from '../../core/columns/numbers.ts';
import { isPrimitiveKey, keyCodec } from '../../core/keys/key-codec.ts';
import { Words } from '../../core/keys/words.ts';
import type { StateInfo } from '../../core/savepoint/model.ts';
import { compileAssert } from '../../core/schema/check.ts';

/** Stands for a map key, and is `===` exactly where the keys are equal. */
export type Token = string | number | bigint | boolean;

export interface MapKeys {
  /** Whether every token is a number. */
  readonly areNumbers: boolean;
  /** Refuses a key that does not fit its schema. */
  tokenOf(key: unknown): Token;
  keyOf(token: Token): unknown;
}

export function mapKeys({ name, mapKeyType }: StateInfo): MapKeys {
  const type = mapKeyType!;
  const assertFits = compileAssert(type, `the map key of state "${name}"`);
  if (isPrimitiveKey(type)) {
    const areNumbers = isNumeric(type) && type.kind !== 'boolean';
    return {
      areNumbers,
      tokenOf(key) {
        assertFits(key);
        return key === 0 ? 0 : (key as Token); // -0 and 0 are one key
      },
      keyOf: (token) => token,
    };
  }
  const codec = keyCodec(type);
  const scratch = new Words();
  return {
    areNumbers: false,
    tokenOf(key) {
      assertFits(key);
      scratch.end = 0;
      codec.write(key, scratch);
      return scratch.bytes.toString('latin1', 0, 4 * scratch.end);
    },
    keyOf(token) {
      scratch.bytes.write(token as string, 'latin1'); // it has been in the buffer, so it fits
      scratch.at = 0;
      return codec.read(scratch);
    },
  };
}
