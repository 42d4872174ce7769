// A clock and a disk that a seed controls. The disk keeps only what has been synced, and any part of the rest.
import { basename, dirname, resolve } from 'node:path';
import { DreyError } from '../../core/errors.ts';
import { murmurFinish } from '../../core/keys/key-groups.ts';
import { foldersAbove } from '../../formats/storage.ts';

export function seeded(seed) {
  let state = Math.imul(seed, 0x9e3779b1);
  return (below) => (murmurFinish(++state) >>> 0) % below;
}

/** A millisecond passes with each turn of the event loop, for as long as `work` takes. */
export async function withClock(start, work) {
  const timers = new Set();
  const clock = {
    time: start,
    now: () => clock.time,
    after(millis, call) {
      const timer = { at: clock.time + millis, call };
      timers.add(timer);
      return () => timers.delete(timer);
    },
  };
  let ticker;
  const tick = () => {
    clock.time++;
    for (const timer of [...timers]) if (timer.at <= clock.time && timers.delete(timer)) timer.call();
    ticker = setImmediate(tick);
  };
  tick();
  return work(clock).finally(() => clearImmediate(ticker));
}

class File {
  bytes = Buffer.alloc(0);
  synced = 0;
}

class Folder {
  entries = new Map();
  synced = new Map();
  /** The changes since the last sync. Each is atomic. */
  journal = [];

  change(apply) {
    apply(this.entries);
    this.journal.push(apply);
  }
}

export class SimulatedDisk {
  root = new Folder();

  constructor(random) {
    this.random = random;
  }

  find(path) {
    return resolve(path)
      .split('/')
      .filter(Boolean)
      .reduce((node, name) => node?.entries?.get(name), this.root);
  }

  /** The paths of all that is below a folder, relative to it. */
  below(folder, prefix = '') {
    return [...(folder?.entries ?? [])].flatMap(([name, node]) => [
      prefix + name,
      ...this.below(node, `${prefix}${name}/`),
    ]);
  }

  /** `keeps` says whether a change to a folder survives although it was not synced. */
  losePower(keeps = () => this.random(2), node = this.root) {
    if (node instanceof File) {
      node.bytes = node.bytes.subarray(0, (node.synced += this.random(node.bytes.length - node.synced + 1)));
      return;
    }
    for (const apply of node.journal.splice(0)) if (keeps()) apply(node.synced);
    node.entries = new Map(node.synced);
    for (const child of node.entries.values()) this.losePower(keeps, child);
  }

  /** The disk as one process sees it. `before(name)` is called ahead of each change, and may throw. */
  storage(clock, before) {
    // Now and then one change is overtaken by many, which shows a sync that is begun but not awaited.
    const later = () => new Promise((resolve) => clock.after(this.random(this.random(32) ? 2 : 30), resolve));
    const must = (path) => this.find(path) ?? raise('NOT_FOUND', `There is no ${path}.`);
    const changing =
      (name, change) =>
      async (...given) => {
        await later();
        before(name);
        return change(...given);
      };
    const syncFolder = changing('sync', (path) => {
      const folder = must(path);
      folder.synced = new Map(folder.entries);
      folder.journal = [];
    });
    const add = (path, node) => must(dirname(path)).change((entries) => entries.set(basename(path), node)) ?? node;
    return {
      read: (path) => Buffer.from(must(path).bytes),
      list: async (path) => this.find(path) && [...this.find(path).entries.keys()],
      listAll: async (path) => this.find(path) && this.below(this.find(path)),
      size: async (path) => must(path).bytes.length,
      syncFolder,
      makeFolder: async (path, top) => {
        if (!this.find(path)) before('make');
        for (const each of [...foldersAbove(path).reverse(), path]) if (!this.find(each)) add(each, new Folder());
        await Promise.all(foldersAbove(path, top).map((each) => syncFolder(each)));
      },
      create: (path) => {
        before('create');
        if (this.find(path)) throw new Error(`${path} exists.`);
        const file = add(path, new File());
        const syncTo = changing('sync', (length) => void (file.synced = Math.max(file.synced, length)));
        const write = (data) => before('write') ?? void (file.bytes = Buffer.concat([file.bytes, Buffer.from(data)]));
        return { write, sync: () => syncTo(file.bytes.length), close: () => syncTo(file.bytes.length) };
      },
      truncate: changing('truncate', (path, size) =>
        Object.assign(must(path), { bytes: must(path).bytes.subarray(0, size), synced: size }),
      ),
      rename: changing('rename', (from, to) => {
        const node = must(from);
        must(dirname(to)).change((entries) => entries.set(basename(to), node).delete(basename(from)));
        before('renamed'); // it may fail although it has happened
      }),
      remove: changing(
        'remove',
        (path) => this.find(path) && must(dirname(path)).change((entries) => entries.delete(basename(path))),
      ),
    };
  }
}

export function raise(code, message) {
  throw new DreyError(code, message);
}
