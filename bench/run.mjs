// npm run bench -- [--events N] [--keys N] [--gigabytes N] [--runs N] [PART...]
// docs/performance.md says what each part measures.
import { CLUSTER_PARTS } from './cluster-parts.mjs';
import { ENGINE_PARTS } from './engine-parts.mjs';
import { FILE_PARTS } from './file-parts.mjs';
import { FLINK_PARTS } from './flink-parts.mjs';
import { KAFKA_PARTS } from './kafka-parts.mjs';
import { chosenParts } from './report.mjs';
import { S3_PARTS } from './s3-parts.mjs';
import { GROUPS, THROUGHPUT_PARTS } from './throughput-parts.mjs';
import { TOOL_PARTS } from './tool-parts.mjs';

const PARTS = {
  ...THROUGHPUT_PARTS,
  ...ENGINE_PARTS,
  ...FILE_PARTS,
  ...TOOL_PARTS,
  ...FLINK_PARTS,
  ...S3_PARTS,
  ...KAFKA_PARTS,
  ...CLUSTER_PARTS,
};

const names = [...Object.keys(GROUPS), ...Object.keys(PARTS)];
const unknown = chosenParts.find((name) => !names.includes(name));
if (unknown !== undefined) {
  console.error(`There is no part "${unknown}". The parts are ${names.join(', ')}.`);
  process.exit(2);
}
const chosen = chosenParts.length > 0 ? chosenParts : Object.keys(PARTS);
for (const name of new Set(chosen.flatMap((name) => GROUPS[name] ?? name))) await PARTS[name]();
