// The workload `stateless` as one loop with no engine, and so with none of its code: node bare-loop.mjs EVENTS
const events = Number(process.argv[2]) | 0;
const STEP = 65_536; // short calls keep V8 out of on-stack replacement
const totals = new Uint32Array(2);

function fmix32(input) {
  const first = Math.imul(input ^ (input >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

function step(from, to) {
  for (let i = from; i < to; i++) {
    const hash = fmix32(i);
    const user = `u${((hash >>> 0) % 100_000) | 0}`;
    const item = (hash >>> 7) % 500;
    const price = ((hash >>> 11) % 1000) * 3 + item;
    if (price < 500) continue;
    const fields =
      (Math.imul(item, 0x9e3779b1) + Math.imul(price + 1, 0x85ebca77) + Math.imul((i / 100) | 0, 0xc2b2ae3d)) | 0;
    totals[0]++;
    totals[1] += fmix32(((user.length << 8) + user.charCodeAt(user.length - 1) + fields) | 0);
  }
}

const start = performance.now();
for (let from = 0; from < events; from += STEP) step(from, Math.min(events, from + STEP));
const seconds = { running: (performance.now() - start) / 1000 };
console.log(`${totals[0]}:${totals[1].toString(16)}`);
console.log(JSON.stringify({ recordsRead: events, seconds }));
