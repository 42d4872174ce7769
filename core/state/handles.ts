// What a job's functions see of their state. Every read gives a copy, and only a write changes what is stored.

export interface ValueState<T> {
  value(): T | undefined;
  /** `undefined` clears the state, and so does `null` unless the schema is nullable. */
  update(value: T | null | undefined): void;
  clear(): void;
}

export interface ListState<T> {
  get(): T[];
  add(value: T): void;
  addAll(values: Iterable<T>): void;
  /** Replaces the whole list. */
  update(values: Iterable<T>): void;
  isEmpty(): boolean;
  clear(): void;
}

/** Iteration is in no promised order, over the entries that were there when it began. */
export interface ReadonlyMapState<K, V> {
  get(key: K): V | undefined;
  contains(key: K): boolean;
  entries(): IterableIterator<[K, V]>;
  keys(): IterableIterator<K>;
  values(): IterableIterator<V>;
  isEmpty(): boolean;
}

export interface MapState<K, V> extends ReadonlyMapState<K, V> {
  put(key: K, value: V): void;
  putAll(entries: Iterable<readonly [K, V]>): void;
  remove(key: K): void;
  clear(): void;
}

/** Folds what is added into one value. `get` is undefined until something has been added. */
export interface AggregatingState<In, Out> {
  add(value: In): void;
  get(): Out | undefined;
  clear(): void;
}

export type ReducingState<T> = AggregatingState<T, T>;

/** Values are frozen instead of copied, so reading a large one costs nothing. */
export interface BroadcastState<K, V> extends MapState<K, V> {
  readonly size: number;
}

export interface ReadonlyBroadcastState<K, V> extends ReadonlyMapState<K, V> {
  readonly size: number;
}
