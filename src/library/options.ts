import { readConfigSettings } from '../client/config.js';
import { type Duration, parseDurationMs } from '../contract/duration.js';
import { invalid } from '../contract/errors.js';
import { resolveSettings, type Settings, type SettingsInput } from '../contract/settings.js';
import { checkKeys, optional } from '../contract/values.js';

export interface SenderOptions extends SettingsInput {
  /** A JSON file of settings. Options come first, then `PUSHPACE_*` variables, then this. */
  config?: string;
}

export async function settingsFrom({ config, ...options }: SenderOptions): Promise<Settings> {
  const path = config ?? (process.env.PUSHPACE_CONFIG || undefined);
  return resolveSettings({ options, env: process.env, config: await readConfigSettings(path) });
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
