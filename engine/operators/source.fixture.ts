import { z } from 'drey';

/** A source over lists of records, one for each split. A test may change `splits` and its lists at any time. */
export function listSource(splits, extra = {}) {
  const open = new Set();
  return {
    opened: open,
    position: z.int(),
    splits: () => Object.keys(splits),
    open(name, saved) {
      let next = saved ?? 0;
      open.add(name);
      return {
        read() {
          const records = splits[name]?.slice(next, next + 1) ?? [];
          return { records, position: (next += records.length) };
        },
        close: () => open.delete(name),
      };
    },
    ...extra,
  };
}
