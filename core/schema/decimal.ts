import type { DecimalType } from './types.ts';

export const MAX_PRECISION = 38;

type Digits = Pick<DecimalType, 'precision' | 'scale'>;

export function isValidDigits({ precision, scale }: Digits): boolean {
  return (
    [precision, scale].every(Number.isInteger) &&
    scale >= 0 &&
    precision >= Math.max(scale, 1) &&
    precision <= MAX_PRECISION
  );
}

/** Matches the one spelling that each value has: all its places, no leading zeros and no negative zero. */
export function decimalPattern({ precision, scale }: Digits): RegExp {
  const whole = precision > scale ? `(?:0|[1-9]\\d{0,${precision - scale - 1}})` : '0';
  return new RegExp(`^(?!-[0.]*$)-?${whole}${scale > 0 ? `\\.\\d{${scale}}` : ''}$`);
}

export function describeDecimal({ precision, scale }: Digits): string {
  return `a decimal as text, with exactly ${scale} places and at most ${precision} digits, such as '${formatDecimal(0n, scale)}'`;
}

export function formatDecimal(unscaled: bigint, scale: number): string {
  const digits = (unscaled < 0n ? -unscaled : unscaled).toString().padStart(scale + 1, '0');
  const point = digits.length - scale;
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, point)}${scale > 0 ? '.' : ''}${digits.slice(point)}`;
}

/** A number's text with `scale` places, or the text unchanged where that would lose a digit. */
export function withScale(text: string, scale: number): string {
  const match = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,2}))?$/i.exec(text);
  if (!match) return text;
  const [, sign, whole, fraction = '', exponent = '0'] = match;
  const digits = BigInt(`${sign}${whole}${fraction}`);
  const shift = scale - fraction.length + Number(exponent);
  const factor = 10n ** BigInt(Math.abs(shift));
  if (shift >= 0) return formatDecimal(digits * factor, scale);
  return digits % factor === 0n ? formatDecimal(digits / factor, scale) : text;
}
