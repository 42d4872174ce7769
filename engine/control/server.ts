import { once } from 'node:events';
import { chmodSync, mkdirSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { toJson } from '../../core/schema/json.ts';
import { toPlainError } from '../hosts/wire.ts';
import type { JobControls } from '../run/reports.ts';
import { controlFolderOf, type Reply, type Request, receive, SOCKET, withAddress } from './socket.ts';

const METHODS: readonly Request['method'][] = ['status', 'checkpoint', 'savepoint', 'stop'];

/** The caller must hold the folder's lock. The result stops listening; requests under way are still answered. */
export async function serveControls(jobFolder: string, controls: JobControls): Promise<() => void> {
  const folder = controlFolderOf(jobFolder);
  const clear = () => rmSync(join(folder, SOCKET), { force: true });
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  chmodSync(folder, 0o700);
  clear();
  const server = createServer({ allowHalfOpen: true }, (socket) => answer(socket, controls));
  await withAddress(jobFolder, (address) => once(server.listen(address), 'listening'));
  server.on('error', () => {}); // a connection that cannot be accepted is its client's failure
  return () => {
    server.close();
    clear();
  };
}

async function answer(socket: Socket, controls: JobControls): Promise<void> {
  let reply: Reply;
  socket.on('error', () => {}).unref(); // a client that says nothing must not keep the process alive
  try {
    const { method, argument } = await receive<Request>(socket);
    if (!METHODS.includes(method)) throw new Error('This version of drey has no such request.');
    reply = { result: await controls[method](argument as never) };
  } catch (error) {
    reply = { error: toPlainError(error) };
  }
  socket.end(toJson(reply));
}
