import { DreyError, show } from '../../core/errors.ts';

/** Refuses an option, saying what was `expected` instead. */
export function demand(isValid: boolean, option: string, value: unknown, expected: string): void {
  if (!isValid) throw new DreyError('INVALID_OPTION', `${option} is ${show(value)}.`, { hint: `Pass ${expected}.` });
}

export function checkPath(path: unknown, connector: string): string {
  demand(typeof path === 'string' && path !== '', `the path given to ${connector}()`, path, 'a path');
  return path as string;
}
