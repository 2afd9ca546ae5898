// Each variable that can hold a secret has a `_FILE` form, which names a file that holds it.
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { invalid } from '../contract/errors.js';

type Variables = Record<string, string | undefined>;

const maxSecretBytes = 1024 * 1024;
const secretSettings = ['PUSHPACE_CREDENTIALS', 'PUSHPACE_STORE', 'PUSHPACE_PROXY', 'PUSHPACE_ROUTE_PROXIES'];

/** `origin` is what named the file. No error quotes the name, which may be the secret itself, given by mistake. */
export async function readSecret(path: string, origin: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: maxSecretBytes })).catch(({ code }: NodeJS.ErrnoException) =>
    Promise.reject(invalid(`${origin}: ${code === 'ENOENT' ? 'there is no such file' : `cannot read it (${code})`}`)),
  );
  if (bytes.length > maxSecretBytes || bytes.includes(0))
    throw invalid(`${origin}: the file must hold only the secret, as UTF-8 text`);
  const text = bytes.toString().trim();
  if (!text) throw invalid(`${origin}: the file is empty`);
  return text;
}

/** A file may hold an old secret and a new one, a line each, while one replaces the other. */
export const linesOf = (text: string): string[] => text.trim().split(/\s*\n\s*/);

export async function secretVariable(name: string, env: Variables = process.env): Promise<string | undefined> {
  const path = env[`${name}_FILE`];
  if (!path) return env[name] || undefined;
  if (env[name]) throw invalid(`Set ${name} or ${name}_FILE, and not both`);
  // This setting takes a path as it is, and the file is then read again when Google refuses the key.
  return name === 'PUSHPACE_CREDENTIALS' ? path : readSecret(path, `${name}_FILE`);
}

/** The variables, with each setting that was given as a file read into its own. */
export async function settingVariables(env: Variables = process.env): Promise<Variables> {
  const secrets = await Promise.all(secretSettings.map(async (name) => [name, await secretVariable(name, env)]));
  return { ...env, ...Object.fromEntries(secrets) };
}

/** The key that a client gives a server: the first, where a server would take any of several. */
export async function clientApiKey(): Promise<string | undefined> {
  const keys = await secretVariable('PUSHPACE_API_KEY');
  return keys && linesOf(keys)[0];
}
