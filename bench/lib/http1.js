// A kept-alive HTTP/1.1 client for making load. node:http would take as much CPU as the server being measured.
import { once } from 'node:events';
import { connect } from 'node:net';

/** Gives a function that posts JSON, one request at a time. Every answer must state its length. */
export async function openPoster(url, key) {
  const { hostname, port, host } = new URL(url);
  const socket = connect({ host: hostname, port, noDelay: true }).setEncoding('latin1');
  await once(socket, 'connect');
  const headers = `host: ${host}\r\nauthorization: Bearer ${key}\r\ncontent-type: application/json`;
  let received = '';
  let waiting;
  socket.on('close', () => waiting?.reject(new Error('The server closed a connection before it answered')));
  socket.on('data', (text) => {
    received += text;
    const bodyAt = received.indexOf('\r\n\r\n') + 4;
    if (bodyAt < 4) return;
    const head = received.slice(0, bodyAt);
    if (received.length < bodyAt + Number(/content-length: (\d+)/i.exec(head)[1])) return;
    waiting.resolve({ status: Number(head.slice(9, 12)), body: received.slice(bodyAt) });
    received = '';
  });
  return (path, json) =>
    new Promise((resolve, reject) => {
      waiting = { resolve, reject };
      if (socket.destroyed) return reject(new Error('The server closed an idle connection'));
      socket.write(`POST ${path} HTTP/1.1\r\n${headers}\r\ncontent-length: ${Buffer.byteLength(json)}\r\n\r\n${json}`);
    });
}
