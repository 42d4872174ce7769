import type { TransactionContext, TransactionWriter, TwoPhaseSink } from '../api/connectors.ts';
import { fileSink } from './file-sink.ts';

/** A name from a job as one step of a path, whatever it holds. */
export function pathStep(name: string): string {
  return name.replace(/^\.|[^\p{L}\p{N}_.-]/gu, (odd) => Buffer.from(odd).toString('hex').replace(/../g, '%$&'));
}

/** A file sink in a folder of its own, which is made only once there is a record. `onWrite` hears of each. */
export function lateSink(
  folderOf: (context: TransactionContext) => string,
  onWrite: (folder: string) => void,
): TwoPhaseSink<unknown> {
  const { pending, commit } = fileSink(undefined) as TwoPhaseSink<unknown>;
  return {
    pending,
    commit,
    async open(context) {
      const folder = folderOf(context);
      let { epoch } = context;
      let writer: TransactionWriter<unknown, unknown> | undefined;
      const open = async () => (writer = await fileSink(folder).open({ ...context, epoch }));
      if (await context.storage.list(folder)) await open(); // to refuse or remove output from after the savepoint
      return {
        write(record) {
          onWrite(folder);
          return writer ? writer.write(record) : open().then((opened) => opened.write(record));
        },
        prepare() {
          epoch++;
          return writer?.prepare() ?? [];
        },
        close: () => writer?.close?.(),
      };
    },
  };
}
