// drey/kafka beside the bare client and beside Flink's connector, against one broker on this machine.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { events, medians, mediansInTurn, report } from './report.mjs';
import { agree, dreyArgs, flinkLib, here, lines, scratch } from './sides.mjs';

const TIMEOUT_MS = 150_000;
const PARTITIONS = 4;
const CHECKPOINT_INTERVAL = '1s';
const count = Math.round(events / 10);

const run = (command, ...args) => lines(command, args.map(String), {}, TIMEOUT_MS);
const rateOf = ({ seconds }) => count / seconds / 1e6;

/** Compiles KafkaBench.java, and gives a function that runs it. */
function javaSide(broker) {
  const work = scratch();
  mkdirSync(work);
  const copy = ['dependency:copy-dependencies', '-DincludeScope=runtime', `-DoutputDirectory=${work}`];
  run('mvn', '-q', '-B', '-f', here('kafka/pom.xml'), ...copy);
  const classpath = ['-cp', [join(flinkLib(), '*'), join(work, '*'), work].join(delimiter)];
  run(
    'javac',
    '-proc:none',
    '-nowarn',
    ...classpath,
    '-d',
    work,
    here('FlinkBench.java'),
    here('kafka/KafkaBench.java'),
  );
  const opens = ['java.util', 'java.lang'].map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`);
  const flags = ['-XX:+UseParallelGC', ...opens, `-Djava.io.tmpdir=${work}`, '-Djava.net.preferIPv4Stack=true'];
  // The probe of latency must not take the cores for its own compiler.
  const tuning = { keyed: ['-Xms4g', '-Xmx4g'], latency: ['-XX:TieredStopAtLevel=1'] };
  return (mode, ...args) =>
    JSON.parse(
      run('java', ...flags, ...(tuning[mode] ?? []), ...classpath, 'KafkaBench', mode, broker, ...args).at(-1),
    );
}

async function measure(kafka) {
  const [broker] = kafka.brokers;
  const java = javaSide(broker);
  let topics = 0;
  const newTopic = () => kafka.createTopic(`bench-${topics++}`, PARTITIONS);
  const bare = (mode, topic) =>
    JSON.parse(run(process.execPath, here('kafka/bare.mjs'), mode, broker, topic, count).at(-1));
  const commandOf = (params, options) =>
    dreyArgs({ broker, count, ...params }, { checkpointDir: scratch(), ...options }, 'kafka/workloads.ts');
  /** The time includes the last checkpoint, which commits the output. */
  const drey = (params, options) => {
    const printed = run(process.execPath, ...commandOf(params, options));
    const { running, saving } = JSON.parse(printed.pop()).seconds;
    return { seconds: running + saving, checksum: printed[0] };
  };
  /** `side` fills the topic that it is given. */
  const writing = async (side) => {
    const to = await newTopic();
    const written = { ...side(to), ...java('checksum', to) };
    await kafka.admin((admin) => admin.deleteTopics({ topics: [to] }));
    return written;
  };

  const from = await newTopic();
  java('fill', from, count);
  bare('read', from); // warms the broker
  const source = medians(() => {
    const [ours, theirs] = [drey({ workload: 'source', from }), bare('read', from)];
    agree(ours, theirs);
    return { ours: rateOf(ours), theirs: rateOf(theirs) };
  });
  report('Kafka source', 'M/s', source.ours, source.theirs, 'bare');

  const sink = await mediansInTurn(async () => {
    const ours = await writing((to) => drey({ workload: 'sink', to }));
    const theirs = await writing((to) => bare('write', to));
    agree(ours, theirs);
    return { ours: rateOf(ours), theirs: rateOf(theirs) };
  });
  report('Kafka sink, exactly once', 'M/s', sink.ours, sink.theirs, 'bare');

  const delay = await mediansInTurn(async () => {
    const params = { workload: 'relay', from: await newTopic(), to: await newTopic() };
    const options = { stdio: ['ignore', 'ignore', 'inherit'], timeout: TIMEOUT_MS, killSignal: 'SIGKILL' };
    const job = spawn(process.execPath, commandOf(params), options);
    const exited = once(job, 'exit');
    try {
      return java('latency', params.from, params.to);
    } finally {
      job.kill('SIGKILL');
      await exited;
    }
  });
  report('topic to topic, immediate, 1,000 a second: p50', 'ms', delay.p50);
  report('  p99', 'ms', delay.p99);

  const keyed = await mediansInTurn(async () => {
    const ours = (parallelism) =>
      writing((to) => drey({ workload: 'keyed', from, to }, { parallelism, checkpointInterval: CHECKPOINT_INTERVAL }));
    const one = await ours(1);
    const theirs = await writing((to) => java('keyed', from, to, CHECKPOINT_INTERVAL, scratch()));
    const two = await ours(2);
    agree(one, theirs, two);
    return { one: rateOf(one), two: rateOf(two), theirs: rateOf(theirs) };
  });
  report('keyed, Kafka to Kafka, one thread', 'M/s', keyed.one, keyed.theirs);
  report('keyed, Kafka to Kafka, two threads', 'M/s', keyed.two, keyed.theirs);
}

async function kafka() {
  const broker = await (await import('../scripts/kafka.fixture.mjs')).startKafka({ optimize: true });
  await measure(broker).finally(() => broker.stop());
}

export const KAFKA_PARTS = { kafka };
