// Adds latency in front of a port by holding back the bytes of its answers. It reads no HTTP, so it costs little.
import { connect, createServer } from 'node:net';
import { readJob } from '../lib/job.js';

const { port, latencyMs } = readJob();

const server = createServer({ noDelay: true }, (client) => {
  const sink = connect({ host: '127.0.0.1', port, noDelay: true });
  const later = (act) => setTimeout(act, latencyMs);
  // The TLS handshake is not held, or a sender that connects for each batch would pay twice.
  let flights = 0;
  client.on('data', () => flights++).pipe(sink);
  sink.on('data', (bytes) => (flights < 2 ? client.write(bytes) : later(() => client.write(bytes))));
  sink.on('close', () => later(() => client.end()));
  client.on('close', () => sink.destroy());
  // Either side may reset when its process ends, and 'close' follows.
  for (const socket of [client, sink]) socket.on('error', () => {});
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
