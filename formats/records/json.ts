import { type Block, LF, type LineDecoder, type RecordFormat, Unreadable } from './format.ts';
import type { Revive } from './revive.ts';

/** One JSON value on each line. */
export function ndjsonFormat(decoder: LineDecoder, read: Revive<string>): RecordFormat {
  return {
    start: { bytes: decoder.start, lines: 0 },
    isLineBased: true,
    parse(bytes, isLast) {
      const { text, size } = decoder.wholeLines(bytes, isLast);
      const lines = text.split('\n');
      return {
        bytes: size,
        lines: lines.length - 1,
        length: lines.length,
        at: (index) => (lines[index]!.trim() === '' ? undefined : read(lines[index]!)),
        lineOf: (index) => index,
      };
    },
  };
}

const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT, SPACE] = Buffer.from(
  '"\\,[]{} ',
) as Iterable<number>;

/**
 * The elements of one array, or values that follow each other. Only their bounds are found here, so that a file of any
 * size is read piece by piece, and a position can be saved after any element.
 */
export function jsonFormat(head: Buffer, decoder: LineDecoder, read: Revive<string>): RecordFormat {
  const first = skipBlanks(head, decoder.start);
  const inArray = head[first] === OPEN_ARRAY;
  const start = inArray ? first + 1 : decoder.start;
  return {
    start: { bytes: start, lines: decoder.countLines(head.subarray(0, start)) },
    isLineBased: false,
    parse(bytes, isLast): Block {
      const bounds: number[] = [];
      const lineAt = (position: number) => decoder.countLines(bytes.subarray(0, position));
      let at = skipBlanks(bytes, 0);
      for (let end: number; (end = valueEnd(bytes, at, isLast && !inArray)) > at; at = skipBlanks(bytes, end))
        bounds.push(at, end);
      const size = bounds.at(-1) ?? 0;
      const isClosed = inArray
        ? bytes[at] === CLOSE_ARRAY && skipBlanks(bytes, at + 1) === bytes.length
        : at === bytes.length;
      if (isLast && size === 0 && !isClosed) {
        const isCut = bytes[at] !== CLOSE_ARRAY && bytes[at] !== CLOSE_OBJECT;
        const problem = isCut ? 'the file ends before the JSON does' : 'the JSON ends here, but more follows';
        throw new Unreadable(
          problem,
          "Check that the file is whole. For one array on each line, pass { format: 'ndjson' }.",
          lineAt(at),
        );
      }
      return {
        bytes: size,
        lines: lineAt(size),
        length: bounds.length / 2,
        at: (index) => read(decoder.decode(bytes.subarray(bounds[2 * index], bounds[2 * index + 1]))),
        lineOf: (index) => lineAt(bounds[2 * index]!),
      };
    },
  };
}

function skipBlanks(bytes: Buffer, from: number): number {
  let at = from;
  while (at < bytes.length && (bytes[at]! <= SPACE! || bytes[at] === COMMA)) at++;
  return at;
}

/** Where the value that begins at `start` ends; `start` itself if none does. */
function valueEnd(bytes: Buffer, start: number, mayEndWithInput: boolean): number {
  let depth = 0;
  for (let at = start; at < bytes.length; at++) {
    const byte = bytes[at]!;
    if (byte === QUOTE) {
      for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) {
        if (bytes[at] === LF) return at; // a quote is missing, which the parser will say
        if (bytes[at] === BACKSLASH) at++;
      }
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      depth++;
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      if (depth <= 1) return at + depth;
      depth--;
    } else if (depth === 0 && (byte <= SPACE! || byte === COMMA)) {
      return at;
    }
  }
  return mayEndWithInput && depth === 0 ? bytes.length : start;
}
