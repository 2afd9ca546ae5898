// The config file, which the library, the CLI and the server can share.
import { dirname, resolve } from 'node:path';
import { invalid } from '../contract/errors.js';
import { storeKind } from '../contract/store-location.js';

export const isFileStore = (store: string) => storeKind(store) === 'sqlite';
/** A key or certificate may be given as its own text. */
const isPath = (value: string) => value.length < 1000 && !/^\s*\{|-----BEGIN/.test(value);

/** Settings from a config file, with their paths read from that file's folder. */
export function withPathsFrom(folder: string, config: Record<string, unknown>): Record<string, unknown> {
  const placed = { ...config };
  for (const name of ['credentials', 'ca', 'store']) {
    const value = config[name];
    if (typeof value === 'string' && value.trim() && (name === 'store' ? isFileStore(value.trim()) : isPath(value)))
      placed[name] = resolve(folder, value.trim());
  }
  return placed;
}

export async function readConfig(path: string | undefined): Promise<Record<string, unknown>> {
  if (!path) return {};
  const config = await (await import('../audience/formats/json-file.js')).readJsonFile(path);
  if (typeof config !== 'object' || config === null || Array.isArray(config))
    throw invalid(`${path} must hold one JSON object of settings`);
  return config as Record<string, unknown>;
}

/** The file's settings, without its keys for `serve`. */
export async function readConfigSettings(path: string | undefined): Promise<Record<string, unknown>> {
  const { server: _server, projects: _projects, ...settings } = await readConfig(path);
  return withPathsFrom(dirname(resolve(path ?? '.')), settings);
}
