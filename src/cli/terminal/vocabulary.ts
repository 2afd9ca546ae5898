// The lower layers name options as the library spells them. Here those names become flags and commands.

import { amendOptions } from '../../contract/amendments.js';
import { auditOptions } from '../../contract/audit.js';
import { campaignOptions } from '../../contract/campaign-options.js';
import { messageOf, PushpaceError, reword } from '../../contract/errors.js';
import { keyOptions } from '../../contract/keys.js';
import { allowUnsafe, rolloutPlanOptions } from '../../contract/rollouts.js';
import { settingTable } from '../../contract/settings.js';
import { usageOptions } from '../../contract/usage.js';
import { restoreOptions } from '../../contract/whole-store.js';

const options: Record<string, { flag: string }> = {
  ...auditOptions,
  ...keyOptions,
  ...usageOptions,
  ...settingTable,
  ...campaignOptions,
  ...amendOptions,
  query: { flag: '--query' },
  includeMaybeSent: { flag: '--include-maybe-sent' },
  ...rolloutPlanOptions,
  allowUnsafe,
  apiKey: { flag: 'PUSHPACE_API_KEY' },
  ...restoreOptions,
  force: { flag: '--force' },
};
const commands = ['resume', 'pause', 'cancel', 'status', 'amend', 'approve'];
const storeCommands = new Map([
  ['copyStore', '"pushpace store copy"'],
  ['cancelStoreCopy', '"pushpace store copy --cancel"'],
]);

/** A word as it must be typed into a shell. */
export function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

function flagFor(name: string, value: string | undefined): string | undefined {
  if (!Object.hasOwn(options, name)) return undefined;
  const [flag, placeholder] = options[name]?.flag.split(' ') ?? [];
  return placeholder && value ? `${flag} ${value}` : flag;
}

function wordsAbout(campaign: string | undefined) {
  const argument = campaign === undefined ? '' : ` ${quoted(campaign)}`;
  return (name: string, value?: string) =>
    commands.includes(name) ? `"pushpace ${name}${argument}"` : (storeCommands.get(name) ?? flagFor(name, value));
}

/** A warning, a piece of advice or the cause of a halt, in the CLI's words. */
export const inFlags = (text: string): string => reword(text, flagFor);

/** The same for a text that names what can be done to a campaign. */
export const inCommands = (text: string, campaign: string): string => reword(text, wordsAbout(campaign));

export function errorInFlags(error: unknown): string {
  if (!(error instanceof PushpaceError)) return messageOf(error);
  return reword(error.message, wordsAbout(error.campaign), error.option);
}
