// npm run bench -- [--events N] [--keys N] [--gigabytes N] [--minutes N] [--runs N] [--only PATTERN] [--chart] [PART...]
// docs/performance.md says what each part measures.
import { CLUSTER_PARTS } from './cluster-parts.mjs';
import { ENGINE_PARTS } from './engine-parts.mjs';
import { FILE_PARTS } from './file-parts.mjs';
import { FLINK_PARTS } from './flink-parts.mjs';
import { KAFKA_PARTS } from './kafka-parts.mjs';
import { LATENCY_PARTS } from './latency-parts.mjs';
import { chosenParts, wantsChart } from './report.mjs';
import { S3_PARTS } from './s3-parts.mjs';
import { LONG_PARTS } from './soak-parts.mjs';
import { GROUPS, THROUGHPUT_PARTS, writeChart } from './throughput-parts.mjs';
import { TOOL_PARTS } from './tool-parts.mjs';

const PARTS = {
  ...THROUGHPUT_PARTS,
  ...LATENCY_PARTS,
  ...ENGINE_PARTS,
  ...FILE_PARTS,
  ...TOOL_PARTS,
  ...FLINK_PARTS,
  ...S3_PARTS,
  ...KAFKA_PARTS,
  ...CLUSTER_PARTS,
};

function refuse(message) {
  console.error(message);
  process.exit(2);
}

const ALL = { ...PARTS, ...LONG_PARTS };
const names = [...Object.keys(GROUPS), ...Object.keys(ALL)];
const unknown = chosenParts.find((name) => !names.includes(name));
if (unknown !== undefined) refuse(`There is no part "${unknown}". The parts are ${names.join(', ')}.`);

const chosen = new Set(
  chosenParts.length > 0 ? chosenParts.flatMap((name) => GROUPS[name] ?? name) : Object.keys(PARTS),
);
const charted = Object.values(GROUPS).flat();
if (wantsChart && !charted.some((name) => chosen.has(name)))
  refuse('--chart draws the parts "throughput" and "shapes". Name some of them.');

for (const name of chosen) {
  await ALL[name]();
  if (wantsChart && charted.includes(name)) writeChart(); // a later part's failure then loses nothing
}
