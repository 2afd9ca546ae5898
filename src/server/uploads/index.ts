// Audience files on their way to a campaign. A request names them by id, so it can never name a path on this machine.
import type { Readable } from 'node:stream';
import type { LocalClient } from '../../client/local.js';
import { PushpaceError } from '../../contract/errors.js';
import type { Upload } from '../../contract/rest/api.js';
import { freeing } from '../../runtime/free.js';
import { limits } from '../limits.js';
import { Copies } from './copies.js';
import { piecesOf } from './pieces.js';

/** Copies these uploads to this machine. `names` are what to call the files. */
type FetchFiles = (ids: string[]) => Promise<{ files: string[]; names: string[] }>;

/** Puts the uploads' names in place of the paths of their copies. */
type Rename = (text: string) => string;

const noSuchUpload = () =>
  new PushpaceError(
    'not-found',
    'There is no such upload. Give the id that POST /api/uploads returned; it lasts for an hour after its last use',
  );

/**
 * An upload is kept in the store of the project that it was made in. Whoever may use that project may use it in any
 * other, so it is looked for in `services`: those of all the caller's projects.
 */
export class Uploads {
  readonly #copies: Copies;
  readonly #limits;
  #arriving = 0;

  constructor(folder: string, given = limits) {
    this.#copies = new Copies(folder);
    this.#limits = given;
  }

  async add(service: LocalClient, name: string, body: Readable): Promise<Upload> {
    const { arrivingUploads, uploadBytes, uploads, allUploadsBytes, uploadKeptMs } = this.#limits;
    if (this.#arriving >= arrivingUploads)
      throw new PushpaceError('backlog-full', `${arrivingUploads} uploads are arriving already. Try again shortly`);
    // An error that has crossed to the service's thread and back is no longer the refusal that it was.
    let refusal: unknown;
    async function* bytes() {
      try {
        yield* piecesOf(body, uploadBytes);
      } catch (error) {
        refusal = error;
        throw error;
      }
    }
    this.#arriving++;
    try {
      const max = { count: uploads, bytes: allUploadsBytes, keptMs: uploadKeptMs };
      return await service.addUpload({ name, bytes: bytes() }, max);
    } catch (error) {
      throw refusal ?? error;
    } finally {
      this.#arriving--;
    }
  }

  /** The upload is kept for its full time again. */
  async open(services: LocalClient[], id: string): Promise<{ name: string; bytes: AsyncIterable<Uint8Array> }> {
    for (const service of services) {
      const upload = await service.useUpload(id, this.#limits.uploadKeptMs);
      if (upload) return { name: upload.name, bytes: service.uploadPieces(upload) };
    }
    throw noSuchUpload();
  }

  /** Lends `use` a way to have uploads as files, and removes the files when it is done with them. */
  async asFiles<T>(services: LocalClient[], use: (fetchFiles: FetchFiles, rename: Rename) => Promise<T>): Promise<T> {
    const namesByPath = new Map<string, string>();
    const fetchFiles: FetchFiles = async (ids) => {
      // All are found before any is copied, so that a wrong id fails at once.
      const opened = [];
      for (const id of new Set(ids)) opened.push(await this.open(services, id));
      const files: string[] = [];
      for (const { name, bytes } of opened) {
        const path = await this.#copies.add(freeing(bytes));
        namesByPath.set(path, name);
        files.push(path);
      }
      return { files, names: opened.map(({ name }) => name) };
    };
    const rename: Rename = (text) => [...namesByPath].reduce((said, [path, name]) => said.split(path).join(name), text);
    try {
      return await use(fetchFiles, rename);
    } catch (error) {
      if (error instanceof PushpaceError) error.message = rename(error.message);
      throw error;
    } finally {
      await Promise.all([...namesByPath.keys()].map((path) => this.#copies.remove(path)));
    }
  }

  async remove(services: LocalClient[], id: string): Promise<void> {
    for (const service of services) if (await service.dropUpload(id)) return;
    throw noSuchUpload();
  }

  close(): Promise<void> {
    return this.#copies.close();
  }
}
