// The options that `send` and `plan` share, and the request that they make.
import type { Command } from 'commander';
import { invalid } from '../contract/errors.js';
import { readRate } from '../contract/readers.js';
import { optional } from '../contract/values.js';
import type { AudienceInput, CampaignOptions, CampaignRequest, Outcome } from '../service/index.js';
import { collect, collectList } from './options.js';

// biome-ignore format: one option a line
export const campaignFlags = {
  id: ['--id <name>', 'name the campaign; one with an id is sent once, for good'],
  again: ['--again', 'start a new campaign even though the same one is recent or unfinished'],
  priority: ['--priority <lane>', 'urgent, normal or bulk (default: bulk for an audience)'],
  rate: ['--rate <n>', 'most requests a second'],
  spread: ['--spread <duration>', 'send evenly over this long, such as 5m'],
  at: ['--at <time>', 'start then, such as 2027-03-01T09:00:00Z'],
  atLocal: ['--at-local <HH:MM>', "start at this time in each recipient's zone"],
  nightHours: ['--night-hours <from-to>', 'local hours in which nothing goes out, such as 22:00-08:00'],
  defaultZone: ['--default-zone <zone>', 'zone for rows without one (default: the most common)'],
  expires: ['--expires <duration>', 'give up this long after the start, on the device too'],
  atMostOnce: ['--at-most-once', 'never resend what may have gone out'],
  dryRun: ['--dry-run', 'have FCM check every message, and deliver none'],
  column: ['--column <name>', 'column of targets: a name, a number or a dotted path (default: found)'],
  idColumn: ['--id-column <name>', 'column of your own row ids'],
  localeColumn: ['--locale-column <name>', 'column that picks the language'],
  zoneColumn: ['--zone-column <name>', 'column of time zones'],
  priorityColumn: ['--priority-column <name>', 'column that puts each row in a lane'],
  where: ['--where <filter>', 'keep only rows such as plan=pro or age>=18; may be repeated'],
  exclude: ['--exclude <file...>', 'files of targets to leave out'],
  skipMissing: ['--skip-missing', 'skip rows that lack a value which the message needs'],
} satisfies Record<keyof CampaignOptions, [flags: string, help: string]>;

export interface RequestFlags extends CampaignOptions {
  to?: string[];
  audience?: string;
  fromCampaign?: string;
  outcome?: Outcome[];
  includeMaybeSent?: boolean;
  messages?: string[];
}

export function addRequestOptions(command: Command): Command {
  command
    .argument('[message]', 'JSON file of the message, or an NDJSON file of whole messages; - for stdin')
    .optionsGroup('Audience:')
    .option('--to <file...>', 'token lists, CSV, TSV, NDJSON or xlsx, gzipped or not; globs; - for stdin')
    .option('--audience <name>', 'a saved audience')
    .option('--from-campaign <id>', "an earlier campaign's rows, chosen by --outcome")
    .option('--outcome <list>', 'outcomes to take from it, such as failed,expired', collectList)
    .option('--include-maybe-sent', 'also take its rows that may have been sent')
    .option('--messages <file...>', 'NDJSON files of whole messages, each with its own target')
    .optionsGroup('Campaign:');
  for (const [name, [flags, help]] of Object.entries(campaignFlags)) {
    if (name === 'where') command.option(flags, help, collect);
    else command.option(flags, help);
  }
  return command.optionsGroup('Options:');
}

function audienceOf(flags: RequestFlags): AudienceInput | undefined {
  const { to, messages, audience, fromCampaign, outcome, includeMaybeSent } = flags;
  if ([to, messages, audience, fromCampaign].filter((given) => given !== undefined).length > 1)
    throw invalid('Give only one of --to, --audience, --from-campaign and --messages');
  if (fromCampaign !== undefined) {
    if (!outcome) throw invalid('--from-campaign needs --outcome, such as failed,expired');
    return { campaign: fromCampaign, outcomes: outcome, includeMaybeSent };
  }
  if (outcome || includeMaybeSent) throw invalid('--outcome and --include-maybe-sent go with --from-campaign');
  const files = to ?? messages;
  return files ? { files } : audience === undefined ? undefined : { saved: audience };
}

export async function requestOf(path: string | undefined, flags: RequestFlags): Promise<CampaignRequest> {
  const to = audienceOf(flags);
  const names = Object.keys(campaignFlags) as (keyof CampaignOptions)[];
  const options: CampaignOptions = {
    ...Object.fromEntries(names.map((name) => [name, flags[name]])),
    rate: optional('rate', flags.rate, readRate),
  };
  if ([path, ...(flags.to ?? []), ...(flags.exclude ?? [])].filter((file) => file === '-').length > 1)
    throw invalid('Only one input can come from stdin');
  if (path === undefined) {
    if (flags.messages || flags.fromCampaign) return { ...options, to };
    throw invalid('Name the message file first, as in: pushpace send message.json --to tokens.csv');
  }
  if (flags.messages) throw invalid('--messages holds whole messages, so give no message file with it');
  if (!to && /\.(ndjson|jsonl)(\.gz)?$/i.test(path)) return { ...options, to: { files: [path] } };
  const message = await (await import('../audience/json-file.js')).readJsonFile(path);
  if (Array.isArray(message)) throw invalid(`${path} holds a list. For whole messages, use --messages ${path}`);
  return { ...options, message, to };
}

/** Every file that the request reads, with globs expanded. */
export async function inputFiles(path: string | undefined, flags: RequestFlags): Promise<string[]> {
  const patterns = [path ?? [], flags.to ?? [], flags.messages ?? [], flags.exclude ?? []].flat();
  if (patterns.length === 0) return [];
  return (await (await import('../audience/bytes.js')).openFiles(patterns)).map(({ name }) => name);
}
