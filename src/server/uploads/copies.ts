// An upload is read from a copy on this machine's disk, as any audience file is. A copy lasts for one request.
import { randomUUID } from 'node:crypto';
import { lstat, mkdir, readdir, rm, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, PushpaceError } from '../../contract/errors.js';

const prefix = 'pushpace-upload-';
const sweepEveryMs = 60_000;
/** A copy that is in use is touched at each sweep. */
const leftBehindMs = 10 * sweepEveryMs;

const erase = (folder: string) => rm(folder, { recursive: true, force: true });

export class Copies {
  readonly #inUse = new Set<string>();
  readonly #sweeper = setInterval(() => void this.#sweep(), sweepEveryMs).unref();
  readonly #parent: string;

  constructor(parent: string) {
    this.#parent = parent;
  }

  /** Returns the copy's path, which is to be given to `remove`. */
  async add(bytes: AsyncIterable<Uint8Array>): Promise<string> {
    let path: string | undefined;
    try {
      await mkdir(this.#parent, { recursive: true, mode: 0o700 });
      path = join(this.#parent, prefix + randomUUID());
      this.#inUse.add(path);
      await writeFile(path, bytes, { mode: 0o600, flag: 'wx' });
      return path;
    } catch (error) {
      if (path) await this.remove(path);
      if (error instanceof PushpaceError) throw error;
      throw new PushpaceError('store-failed', `The server cannot write to its upload folder: ${messageOf(error)}`);
    }
  }

  async remove(path: string): Promise<void> {
    this.#inUse.delete(path);
    await erase(path);
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    await Promise.all([...this.#inUse].map((path) => this.remove(path)));
  }

  /** Removes what a killed server left behind. What fails is tried again next time. */
  async #sweep(): Promise<void> {
    await Promise.allSettled([...this.#inUse].map((path) => utimes(path, new Date(), new Date())));
    const names = await readdir(this.#parent).catch(() => []);
    const paths = names.filter((name) => name.startsWith(prefix)).map((name) => join(this.#parent, name));
    await Promise.allSettled(
      paths.map(async (path) => Date.now() - (await lstat(path)).mtimeMs > leftBehindMs && erase(path)),
    );
  }
}
