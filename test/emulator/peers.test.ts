import { once } from 'node:events';
import https from 'node:https';
import net from 'node:net';
import tls from 'node:tls';
import { deleteApp, initializeApp } from 'firebase-admin/app';
import { getMessaging } from 'firebase-admin/messaging';
import { expect, onTestFinished, test } from 'vitest';
import { started } from './client.js';

test('the Admin SDK reads its answers over HTTP/1.1', async () => {
  const emulator = await started({ tls: true, requireBearer: true });
  const httpAgent = new https.Agent();
  httpAgent.createConnection = () => tls.connect({ host: '127.0.0.1', port: emulator.port, ca: emulator.ca });
  const credential = { getAccessToken: async () => ({ access_token: emulator.issueAccessToken(), expires_in: 3600 }) };
  const app = initializeApp({ projectId: 'demo', credential, httpAgent });
  onTestFinished(() => deleteApp(app));
  const messaging = getMessaging(app);
  // Without this, a batch ignores the agent.
  messaging.enableLegacyHttpTransport();
  const tokens = ['a', 'dead-a', 'other-project-a', 'bad-apns-key-a'];
  const { responses } = await messaging.sendEachForMulticast({ tokens, android: { ttl: 3500, collapseKey: 'k' } });
  expect(responses.map(({ error }) => error?.code)).toEqual([
    undefined,
    'messaging/registration-token-not-registered',
    'messaging/mismatched-credential',
    'messaging/third-party-auth-error',
  ]);
});

// Node's own client queues streams over a limit it knows, so this one writes frames itself.
test('a client that acknowledges the stream limit and exceeds it gets GOAWAY code 1', async () => {
  const { port } = await started({ maxStreams: 1 });
  const frame = (type: number, flags: number, id: number, payload: number[] = []) =>
    Buffer.from([0, 0, payload.length, type, flags, 0, 0, 0, id, ...payload]);
  const postToRoot = [0x83, 0x86, 0x84, 0x01, 0x01, 0x61];
  const socket = net.connect(port, '127.0.0.1');
  onTestFinished(() => void socket.destroy());
  let received = '';
  socket.on('data', (chunk) => {
    received += chunk.toString('hex');
  });
  socket.write(Buffer.concat([Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'), frame(4, 0, 0)]));
  await once(socket, 'data');
  socket.write(Buffer.concat([frame(4, 1, 0), frame(1, 4, 1, postToRoot), frame(1, 4, 3, postToRoot)]));
  const goawayAfterStream1WithCode1 = ['0700', '00000000', '00000001', '00000001'].join('');
  await expect.poll(() => received).toContain(goawayAfterStream1WithCode1);
});
