import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { jsonHeaders, type Reply } from './answers.js';
import type { ModelAnswer } from './model.js';

/** One request, over either version of HTTP. */
export interface Exchange {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  /** Null when it was too long to keep. */
  body: string | null;
  finish(reply: Reply, kind?: ModelAnswer['kind']): void;
}

export const isControlPath = (path: string): boolean => path.startsWith('/emulator/');

export const jsonReply = (status: number, value: unknown): Reply => ({
  status,
  headers: jsonHeaders,
  body: JSON.stringify(value),
});

export function readBody(source: Readable, path: string, done: (body: string | null) => void): void {
  // Settings can carry long lists of targets.
  const maxBytes = (isControlPath(path) ? 64 : 1) * 2 ** 20;
  const chunks: Buffer[] = [];
  let bytes = 0;
  source.on('data', (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= maxBytes) chunks.push(chunk);
  });
  source.on('end', () => {
    done(bytes > maxBytes ? null : String(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)));
    // A chunk is a slice of a whole socket read, which would stay alive until the answer.
    chunks.length = 0;
  });
}
