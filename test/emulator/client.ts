import { once } from 'node:events';
import http2, { type ClientHttp2Session } from 'node:http2';
import { onTestFinished } from 'vitest';
import { type Emulator, type EmulatorOptions, startEmulator } from '../../src/emulator/index.js';
import { destroySession } from '../support/http2.js';

export const SEND_PATH = '/v1/projects/demo/messages:send';

export async function started(options: EmulatorOptions = {}) {
  const emulator = await startEmulator(options);
  onTestFinished(emulator.close);
  return emulator;
}

export function dial({ url, ca }: Pick<Emulator, 'url' | 'ca'>, options = {}) {
  const session = http2.connect(url, { ca, ...options }).on('error', () => {});
  const goaways: { code: number; lastStreamId: number; reason: string }[] = [];
  session.on('goaway', (code, lastStreamId, data) => goaways.push({ code, lastStreamId, reason: String(data) }));
  onTestFinished(() => destroySession(session));
  const closed = new Promise((resolve) => session.on('close', resolve));
  return { session, goaways, closed };
}

export async function connected(emulator: Pick<Emulator, 'url' | 'ca'>) {
  const client = dial(emulator);
  await once(client.session, 'remoteSettings');
  return client;
}

export function send(session: ClientHttp2Session, token: string, headers = {}) {
  const stream = session.request({ ':method': 'POST', ':path': SEND_PATH, ...headers });
  const result = { token, status: 0, body: '', resetCode: 0 };
  stream.on('error', () => {});
  stream.on('response', (response) => Object.assign(result, { status: response[':status'] }));
  stream.on('data', (chunk) => Object.assign(result, { body: result.body + chunk }));
  stream.end(JSON.stringify({ message: { token } }));
  return new Promise<typeof result>((resolve) =>
    stream.on('close', () => resolve({ ...result, resetCode: stream.rstCode })),
  );
}

export async function post(url: string, body: unknown = {}, headers = {}) {
  const response = await fetch(url, { method: 'POST', body: JSON.stringify(body), headers });
  return { status: response.status, json: await response.json() };
}
