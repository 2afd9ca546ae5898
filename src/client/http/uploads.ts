// A server cannot read the caller's files, cursors or databases, so they are uploaded for the length of one call.

import type { AudienceSource } from '../../contract/audiences.js';
import { invalid } from '../../contract/errors.js';
import type { Api, Upload } from '../../contract/rest/api.js';
import type { Connection } from './connection.js';

/** Resolves with the ids of the uploads, one for each file. */
export type Uploader = (source: AudienceSource) => Promise<string[]>;

const chunkChars = 65_536;

async function* asNdjson(rows: Iterable<unknown> | AsyncIterable<unknown>): AsyncGenerator<Uint8Array> {
  let text = '';
  for await (const row of rows) {
    text += `${JSON.stringify(typeof row === 'string' ? { token: row } : row)}\n`;
    if (text.length < chunkChars) continue;
    yield Buffer.from(text);
    text = '';
  }
  if (text) yield Buffer.from(text);
}

async function filesOf(source: AudienceSource) {
  if ('files' in source) return (await import('../../audience/formats/bytes.js')).openFiles(source.files, source.names);
  if ('bytes' in source) return [source];
  if ('query' in source)
    return [{ name: 'query', bytes: (await import('../../audience/formats/query.js')).queryAsNdjson(source) }];
  if (typeof source.rows === 'string') throw invalid('The rows must be a list of tokens or objects, not one string.');
  return [{ name: 'rows', bytes: asNdjson(source.rows) }];
}

/** Lends `use` a way to upload, and deletes the uploads when it is done with them. */
export async function withUploads<T>(
  connection: Connection,
  api: Api,
  stop: AbortSignal,
  use: (upload: Uploader) => Promise<T>,
): Promise<T> {
  const ids: string[] = [];
  async function upload(source: AudienceSource): Promise<string[]> {
    const first = ids.length;
    for (const { name, bytes } of await filesOf(source)) {
      const { id } = (await connection.json({ method: 'POST', path: 'api/uploads', query: { name }, bytes })) as Upload;
      ids.push(id);
      stop.throwIfAborted();
    }
    return ids.slice(first);
  }
  try {
    return await use(upload);
  } finally {
    // Those that cannot be deleted expire.
    for (const id of ids) await api.removeUpload(id).catch(() => {});
  }
}
