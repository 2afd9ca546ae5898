// Audience files on their way to a campaign. A request names them by id, so it can never name a path on this machine.
import { lstat, mkdir, mkdtemp, readdir, rm, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { Upload } from '../contract/api.js';
import { invalid, PushpaceError } from '../contract/errors.js';
import { type Caller, mayUse, randomSecret } from './access/keys.js';
import { tooLarge } from './http/refusals.js';
import { limits } from './limits.js';

type Spooled = Upload & { project: string; folder: string; whole: boolean };

const prefix = 'pushpace-upload-';
const pathOf = ({ folder }: Spooled) => join(folder, 'content');
const erase = (folder: string) => rm(folder, { recursive: true, force: true });

/**
 * Frees a chunk that has been written. An upload makes so little other garbage that 64 MB of them would wait for a
 * collection. A chunk that shares its buffer is left alone, and so is every chunk on Node 20, which has no `transfer`.
 */
function free({ buffer, length }: Buffer): void {
  if (length === buffer.byteLength) (buffer as ArrayBuffer).transfer?.(0);
}

/** An upload belongs to the project that it was made in. Whoever may use that project may use it in any other. */
export class Uploads {
  readonly #all = new Map<string, Spooled>();
  readonly #sweeper = setInterval(() => void this.#sweep(), 60_000).unref();
  #bytes = 0;
  readonly #parent: string;
  readonly #limits;

  constructor(parent: string, given = limits) {
    this.#parent = parent;
    this.#limits = given;
  }

  async add(project: string, name: string, body: Readable): Promise<Upload> {
    const max = this.#limits;
    const full = () =>
      new PushpaceError(
        'backlog-full',
        `The server keeps at most ${max.uploads} uploads, of ${max.allUploadsBytes / 1e9} GB in all. Delete some, or wait for them to expire`,
      );
    if (this.#all.size >= max.uploads) throw full();
    await mkdir(this.#parent, { recursive: true, mode: 0o700 });
    const folder = await mkdtemp(join(this.#parent, prefix));
    const upload = {
      id: randomSecret(),
      project,
      name,
      bytes: 0,
      expiresAtMs: Number.POSITIVE_INFINITY,
      folder,
      whole: false,
    };
    this.#all.set(upload.id, upload);
    const count = ({ length }: Buffer) => {
      upload.bytes += length;
      this.#bytes += length;
      if (upload.bytes > max.uploadBytes) throw tooLarge('The upload', max.uploadBytes);
      if (this.#bytes > max.allUploadsBytes) throw full();
    };
    async function* counted() {
      // The request outlives a refusal, so that the refusal can be sent.
      for await (const chunk of body.iterator({ destroyOnReturn: false })) {
        count(chunk);
        yield chunk;
        free(chunk);
      }
    }
    try {
      await writeFile(pathOf(upload), counted(), { mode: 0o600 });
      // An HTTP/2 request that is cut off ends as if it were whole.
      if ('aborted' in body && body.aborted) throw invalid('The upload was cut off');
    } catch (error) {
      await this.#drop(upload);
      throw error;
    }
    Object.assign(upload, { whole: true, expiresAtMs: Date.now() + max.uploadKeptMs });
    return { id: upload.id, name, bytes: upload.bytes, expiresAtMs: upload.expiresAtMs };
  }

  /** Where these uploads are. Each is kept for its full time again. */
  async use(ids: string[], caller: Caller): Promise<{ files: string[]; names: string[] }> {
    const uploads = [...new Set(ids)].map((id) => this.#find(id, caller));
    for (const upload of uploads) {
      upload.expiresAtMs = Date.now() + this.#limits.uploadKeptMs;
      await utimes(upload.folder, new Date(), new Date());
    }
    return { files: uploads.map(pathOf), names: uploads.map(({ name }) => name) };
  }

  /** The text with each upload's own name in place of its path. */
  rename(text: string): string {
    return [...this.#all.values()].reduce((renamed, upload) => renamed.split(pathOf(upload)).join(upload.name), text);
  }

  remove(id: string, caller: Caller): Promise<void> {
    return this.#drop(this.#find(id, caller));
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    await Promise.all([...this.#all.values()].map(({ folder }) => erase(folder)));
  }

  #find(id: string, caller: Caller): Spooled {
    const upload = this.#all.get(id);
    if (upload?.whole && upload.expiresAtMs > Date.now() && mayUse(caller, upload.project)) return upload;
    throw new PushpaceError(
      'not-found',
      'There is no such upload. Give the id that POST /api/uploads returned; it lasts an hour, or until a restart',
    );
  }

  async #drop(upload: Spooled): Promise<void> {
    if (this.#all.delete(upload.id)) this.#bytes -= upload.bytes;
    await erase(upload.folder);
  }

  /** Removes what has expired, and what a killed server left behind. What fails is tried again next time. */
  async #sweep(): Promise<void> {
    const expired = [...this.#all.values()].filter(({ expiresAtMs }) => expiresAtMs <= Date.now());
    await Promise.allSettled(expired.map((upload) => this.#drop(upload)));
    const names = await readdir(this.#parent).catch(() => []);
    await Promise.allSettled(
      names
        .filter((name) => name.startsWith(prefix))
        .map(async (name) => {
          const folder = join(this.#parent, name);
          if (Date.now() - (await lstat(folder)).mtimeMs > 2 * this.#limits.uploadKeptMs) await erase(folder);
        }),
    );
  }
}
