import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A loopback TCP proxy in front of a test's own database, which can fail as a network does: in silence. */
export async function startCable(databaseUrl) {
  const url = new URL(databaseUrl);
  const port = Number(url.port);
  const links = new Set();
  let pulled = false;
  let bytesUntilPull = Number.POSITIVE_INFINITY;
  let doomedText;

  function pull() {
    pulled = true;
    bytesUntilPull = Number.POSITIVE_INFINITY;
    for (const link of links) link.dead = true;
  }

  const server = createServer({ noDelay: true }, (client) => {
    const database = connect({ port, host: '127.0.0.1', noDelay: true });
    const link = { dead: pulled, sockets: [client, database] };
    links.add(link);
    for (const [from, to] of [link.sockets, link.sockets.toReversed()]) {
      from.on('error', () => {}).on('close', () => link.dead || to.end());
      from.on('data', (data) => {
        if (link.dead) return;
        if (from === database) return void to.write(data);
        to.write(data.subarray(0, bytesUntilPull));
        bytesUntilPull -= data.length;
        if (bytesUntilPull <= 0) pull();
        if (doomedText && data.includes(doomedText)) [link.doomed, doomedText] = [true, undefined];
        if (link.doomed && data.includes('commit\0')) client.destroy();
      });
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  url.port = server.address().port;

  return {
    url: url.href,
    /** Nothing more passes either way, and neither end is told. */
    pull,
    /** Pulls it once this many more bytes have gone to the database, which may be part-way through a message. */
    pullAfter(bytes) {
      bytesUntilPull = bytes;
    },
    /** The next transaction that writes this text is committed, but its connection is cut before it hears so. */
    loseCommitOf(text) {
      doomedText = text;
    },
    /** New connections work again. Those from before stay dead. */
    plugIn() {
      pulled = false;
    },
    close() {
      for (const { sockets } of links) for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
}
