/** A disk in memory. As with LevelDB, a write is seen only once it has resolved. */
export function memoryDisk() {
  const values = new Map();
  const nameOf = (key) => Buffer.from(key).toString('hex');
  return {
    get: (key) => values.get(nameOf(key)),
    async write(changes) {
      await undefined;
      for (const [key, value] of changes) values.set(nameOf(key), value && Uint8Array.from(value));
    },
    async close() {},
  };
}
