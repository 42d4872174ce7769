import { Code } from '../../core/codegen.ts';
import { DreyError, show } from '../../core/errors.ts';
import { keyCodec } from '../../core/keys/key-codec.ts';
import { compileCheck, type Mismatch } from '../../core/schema/check.ts';
import { compileCopyAny } from '../../core/schema/copy.ts';
import type { Type } from '../../core/schema/types.ts';
import { BATCH_SIZE, type Channel, RecordBatch, type SenderStatus } from './batch.ts';
import { failureIn } from './failure.ts';
import type { Route } from './graph.ts';
import type { Emit } from './operator.ts';

/** Where records leave a stage: it copies them into a batch, with their keys, and sends the batch when it is full. */
export class Outlet {
  readonly emit: Emit;
  readonly batch = new RecordBatch();
  time = -Infinity;

  constructor(
    private readonly channel: Channel,
    route: Route,
    receiver: string,
  ) {
    const code = new Code();
    const [outlet, batch] = [code.ref(this), code.ref(this.batch)];
    const place = `${route.kind === 'keyed' ? 'the keyBy before' : 'the input of'} ${receiver}`;
    const keyCode = (select: unknown, type: Type) => `
      const key = ${code.ref(select)}(record);
      const mismatch = ${code.ref(compileCheck(type))}(key);
      if (mismatch !== undefined) throw ${code.ref(badKey)}(key, mismatch, record);
      ${code.ref(keyCodec(type))}.write(key, ${batch}.keys);
      ${batch}.keys.seal();
      ${batch}.keyValues[index] = key;`;
    this.emit = code.compile(`(record, timestamp) => {
      const index = ${batch}.length;
      try {
        ${batch}.records[index] = ${code.ref(compileCopyAny())}(record);
        ${route.kind === 'keyed' ? keyCode(route.select, route.keyType) : ''}
      } catch (error) {
        throw ${code.ref(failureIn)}(${code.ref(place)}, error);
      }
      ${batch}.timestamps[index] = timestamp;
      ${batch}.watermarks[index] = ${outlet}.time;
      if ((${batch}.length = index + 1) === ${BATCH_SIZE}) ${outlet}.send();
    }`);
  }

  watermark(time: number): void {
    this.time = time;
  }

  send(): void {
    this.channel.send(this.batch);
    this.batch.clear();
  }

  flush(status: SenderStatus): void {
    if (this.batch.length > 0) this.send();
    this.channel.advance(this.time, status);
  }
}

function badKey(key: unknown, { path, problem }: Mismatch, record: unknown): DreyError {
  const subject = path === '' ? 'the key' : `field "${path.replace(/^\./, '')}" of the key`;
  return new DreyError('BAD_VALUE', `${subject} ${problem}, for the record ${show(record)}.`, {
    hint:
      key == null
        ? 'Every record needs a key. Filter out those that have none, or give them one.'
        : 'A key that is not a string names its schema: keyBy(select, z.int32()).',
  });
}
