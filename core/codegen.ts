/** An object with more keys is taken to be a dictionary, and gets no code of its own. */
export const MAX_SHAPE_KEYS = 128;

let compiled = 0;

/**
 * Builds a function from source text. V8 optimises each such function for the one shape that it meets,
 * where a closure would share its type feedback with every other made from the same lines.
 *
 * Text from outside, such as a field name in a savepoint, enters only through `literal` or `ref`.
 */
export class Code {
  private readonly bound: unknown[] = [];
  private variables = 0;

  /** A name by which the source can use `value`. */
  ref(value: unknown): string {
    return `$${this.bound.push(value) - 1}`;
  }

  variable(): string {
    return `v${this.variables++}`;
  }

  compile<F>(expression: string): F {
    const names = this.bound.map((_, index) => `$${index}`);
    // The number keeps V8 from merging two functions that have the same text.
    return new Function(...names, `'use strict'; return ${expression}; // ${compiled++}`)(...this.bound);
  }
}

export function literal(text: string): string {
  return JSON.stringify(text);
}

/** Source that reads a property. A name such as `constructor` is not looked up in the prototype. */
export function property(object: string, name: string): string {
  const read = `${object}[${literal(name)}]`;
  return name in Object.prototype ? `(Object.hasOwn(${object}, ${literal(name)}) ? ${read} : undefined)` : read;
}

/** Statements that run `otherwise` unless the object has exactly these keys, in this order. */
export function keysCheck(code: Code, object: string, keys: readonly string[], otherwise: string): string {
  const count = code.variable();
  return `let ${count} = 0;
    for (const key in ${object}) if (key !== ${code.ref(keys)}[${count}++]) ${otherwise}
    if (${count} !== ${keys.length}) ${otherwise}`;
}
