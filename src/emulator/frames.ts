import type { Socket } from 'node:net';
import { Duplex, Transform } from 'node:stream';

// node:http2 answers PINGs and early surplus streams by itself. The two faults that need otherwise look at frame types.
const prefaceBytes = 24;
const frameHeaderBytes = 9;
const headers = 1;
const ping = 6;

/** Returns a function that takes a client's bytes in any pieces and gives back the preface and whole frames. */
function splitter(): (chunk: Buffer) => { type: number | undefined; bytes: Buffer }[] {
  let rest: Buffer = Buffer.alloc(0);
  let inPreface = true;
  return (chunk) => {
    rest = Buffer.concat([rest, chunk]);
    const frames = [];
    while (rest.length >= frameHeaderBytes) {
      const length = inPreface ? prefaceBytes : frameHeaderBytes + rest.readUIntBE(0, 3);
      if (rest.length < length) break;
      frames.push({ type: inPreface ? undefined : rest[3], bytes: rest.subarray(0, length) });
      rest = rest.subarray(length);
      inPreface = false;
    }
    return frames;
  };
}

export const countRequests = (opening: Buffer): number =>
  splitter()(opening).filter(({ type }) => type === headers).length;

export function withoutPings(socket: Socket): Duplex {
  const split = splitter();
  const readable = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      done(null, Buffer.concat(split(chunk).flatMap(({ type, bytes }) => (type === ping ? [] : [bytes]))));
    },
  });
  const filtered = Duplex.from({ readable: socket.pipe(readable), writable: socket });
  socket.on('close', () => filtered.destroy());
  return filtered.on('error', () => socket.destroy());
}
