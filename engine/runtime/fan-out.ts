import { Code } from '../../core/codegen.ts';
import { compileCopyAny } from '../../core/schema/copy.ts';
import type { Counter } from '../metrics/instruments.ts';
import type { Emit, Output } from './operator.ts';

/** One receiver of an operator's output. */
export interface Consumer extends Omit<Output, 'side'> {
  readonly tag: string | undefined;
  /** Absent where the receiver's own stage does the counting. */
  readonly recordsIn?: Counter;
}

export function outputTo(consumers: readonly Consumer[], recordsOut: Counter, onUnread: (tag: string) => void): Output {
  const emitTo = (tag: string | undefined) =>
    fanOut(
      consumers.filter((consumer) => consumer.tag === tag),
      recordsOut,
    );
  const sideTo = (tag: string) => {
    if (!consumers.some((consumer) => consumer.tag === tag)) onUnread(tag);
    return emitTo(tag);
  };
  const sides = new Map<string, Emit>();
  return {
    emit: emitTo(undefined),
    side: (tag) => sides.get(tag) ?? sides.set(tag, sideTo(tag)).get(tag)!,
    watermark: toAll(consumers.map(({ watermark }) => watermark)),
  };
}

/** Every consumer but the last gets a copy, so that none sees another's changes. So does the last of a side output. */
function fanOut(consumers: readonly Consumer[], recordsOut: Counter): Emit {
  const code = new Code();
  const calls = consumers.map(({ emit, recordsIn, tag }, index) => {
    const record =
      index < consumers.length - 1 || tag !== undefined ? `${code.ref(compileCopyAny())}(record)` : 'record';
    return `${recordsIn ? `${code.ref(recordsIn)}.count++;` : ''} ${code.ref(emit)}(${record}, timestamp);`;
  });
  return code.compile(`(record, timestamp) => { ${code.ref(recordsOut)}.count++; ${calls.join(' ')} }`);
}

function toAll(listeners: readonly Output['watermark'][]): Output['watermark'] {
  if (listeners.length === 1) return listeners[0]!;
  return (time) => {
    for (const listener of listeners) listener(time);
  };
}
