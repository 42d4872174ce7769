import type { JobDefinition } from '../api/job.ts';
import type { Mail, Port } from '../exchange/exchange.ts';
import type { Host, World } from './host.ts';
import { Worker } from './worker.ts';

/** For a job that is an object of this thread. Its workers take turns here, and exchange what they would as threads. */
export function callingThread(job: JobDefinition, world: World): Host<Port> {
  return {
    digest: async () => String(job.build),
    hire: (_, events) => Object.assign(new Worker(job, world, events), { dismiss: async () => {} }),
    link() {
      const ends = [new LocalPort(), new LocalPort()] as const;
      [ends[0].other, ends[1].other] = [ends[1], ends[0]];
      return ends;
    },
  };
}

class LocalPort implements Port {
  other!: LocalPort;
  private readonly inbox: Mail[] = [];
  private onMail: ((mail: Mail) => void) | undefined;

  post(mail: Mail): void {
    const { other } = this;
    other.inbox.push(mail);
    setImmediate(() => other.inbox.length > 0 && other.onMail!(other.poll()!));
  }

  listen(onMail: (mail: Mail) => void): void {
    this.onMail = onMail;
  }

  poll(): Mail | undefined {
    return this.inbox.shift();
  }
}
