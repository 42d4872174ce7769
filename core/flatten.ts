/** The items of each batch in turn. An async generator would spend several promises on each item; this spends one. */
export function flatten<T>(batches: AsyncGenerator<readonly T[]>): AsyncIterableIterator<T> {
  let items: readonly T[] = [];
  let index = 0;
  let refill: Promise<boolean> | undefined;
  const takeBatch = async () => {
    const { value, done } = await batches.next().finally(() => (refill = undefined));
    [items, index] = [done ? [] : value, 0];
    return !done;
  };
  const next = (): Promise<IteratorResult<T>> => {
    if (index < items.length) return Promise.resolve({ value: items[index++]!, done: false });
    return (refill ??= takeBatch()).then((hasMore) => (hasMore ? next() : { value: undefined, done: true }));
  };
  const iterator: AsyncIterableIterator<T> = {
    next,
    return() {
      items = [];
      return batches.return(undefined) as Promise<IteratorReturnResult<undefined>>;
    },
    [Symbol.asyncIterator]: () => iterator,
  };
  return iterator;
}
