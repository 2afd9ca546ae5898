import { readConfigSettings } from '../client/config.js';
import type { RemoteOptions } from '../client/http/connection.js';
import { clientApiKey, settingVariables } from '../client/secrets.js';
import type { SenderSetup } from '../client/sender.js';
import { type Duration, parseDurationMs } from '../contract/duration.js';
import { invalid } from '../contract/errors.js';
import { resolveSettings, type SettingsInput } from '../contract/settings.js';
import { checkKeys, optional, text } from '../contract/values.js';

export interface SenderOptions extends SettingsInput {
  /** A JSON file of settings. Options come first, then `PUSHPACE_*` variables, then this. */
  config?: string;
  /** The address of a running `pushpace serve`, which then does the sending. Only `apiKey` and `projectId` go with it. */
  server?: string;
  /** One of that server's keys. Default: `PUSHPACE_API_KEY`. */
  apiKey?: string;
}

export async function setupFrom({ server, apiKey, ...local }: SenderOptions): Promise<SenderSetup> {
  const url = optional('server', server, text);
  if (url !== undefined) return remoteOptionsFrom(url, apiKey, local);
  if (apiKey !== undefined)
    throw invalid('`apiKey` is for a server. Give its address in `server`', { option: 'server' });
  const { config = process.env.PUSHPACE_CONFIG || undefined, ...options } = local;
  return resolveSettings({ options, env: await settingVariables(), config: await readConfigSettings(config) });
}

async function remoteOptionsFrom(
  url: string,
  apiKey: unknown,
  { projectId, ...others }: SenderOptions,
): Promise<RemoteOptions> {
  const [stray] = Object.entries(others).find(([, value]) => value !== undefined) ?? [];
  if (stray !== undefined)
    throw invalid(`\`${stray}\` cannot go with \`server\`, since the server has its own settings`, { option: stray });
  return {
    url,
    apiKey: optional('apiKey', apiKey, text) ?? (await clientApiKey()) ?? '',
    project: optional('projectId', projectId, text) ?? (process.env.PUSHPACE_PROJECT || undefined),
  };
}

export interface CloseOptions {
  /** The longest to wait for unfinished work. Requests in flight are always waited for. */
  timeout?: Duration;
}

export function closeTimeoutMs(options: CloseOptions): number | undefined {
  checkKeys('an option of close', options, ['timeout']);
  return optional('timeout', options.timeout, parseDurationMs);
}

export function readSignal(signal: unknown): AbortSignal {
  if (typeof (signal as AbortSignal).addEventListener !== 'function') throw invalid('must be an AbortSignal');
  return signal as AbortSignal;
}
