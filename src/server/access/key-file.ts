// The admin key that a server makes for itself when it is given none.
import { link, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { invalid, messageOf } from '../../contract/errors.js';
import { randomSecret } from './keys.js';

/** The key in `path`, which is made if it is not there. */
export async function keptKey(path: string): Promise<string> {
  const draft = `${path}.${randomSecret()}`;
  try {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(draft, `${randomSecret()}\n`, { mode: 0o600, flush: true });
    // A link appears whole or not at all, so servers that start together agree on one key.
    await link(draft, path).catch((error: NodeJS.ErrnoException) => error.code === 'EEXIST' || Promise.reject(error));
    return (await readFile(path, 'utf8')).trim();
  } catch (error) {
    throw invalid(`The API key cannot be kept in ${path}: ${messageOf(error)}. Set PUSHPACE_API_KEY instead`);
  } finally {
    await rm(draft, { force: true }).catch(() => {});
  }
}
