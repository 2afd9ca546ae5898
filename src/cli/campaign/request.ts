// The options that `send` and `plan` share, and the request that they make.
import type { Command } from 'commander';
import type { AudienceInput, AudienceSource } from '../../contract/audiences.js';
import type { CampaignOptions } from '../../contract/campaign-options.js';
import { campaignOptions } from '../../contract/campaign-options.js';
import type { CampaignRequest } from '../../contract/drafts.js';
import { invalid } from '../../contract/errors.js';
import type { Outcome } from '../../contract/states.js';
import { addOptions, collectList, pickOptions } from '../settings.js';

export interface RequestFlags extends CampaignOptions {
  to?: string[];
  query?: string;
  audience?: string;
  fromCampaign?: string;
  outcome?: Outcome[];
  includeMaybeSent?: boolean;
  messages?: string[];
}

export const queryFlag = ['--query <sql>', 'with a postgres:// URL: the SELECT that gives the rows'] as const;

const isDatabase = (word: string) => /^postgres(ql)?:\/\//i.test(word);

/** Files, or one database with its query. No error here may show the URL, which can hold a password. */
export function sourceOf(words: string[], query: string | undefined): AudienceSource {
  const database = words.find(isDatabase);
  if (database === undefined && query === undefined) return { files: words };
  if (database === undefined || query === undefined || words.length > 1)
    throw invalid(
      "Give one postgres:// URL and one query, as in: --to postgres://host/app --query 'select id, token from devices'",
    );
  return { database, query };
}

export function addRequestOptions(command: Command): Command {
  command
    .argument('[message]', 'JSON file of the message, or an NDJSON file of whole messages; - for stdin')
    .optionsGroup('Audience:')
    .option(
      '--to <file...>',
      'token lists, CSV, JSON, Parquet or xlsx, gzipped or not; globs; - for stdin; a postgres:// URL',
    )
    .option(...queryFlag)
    .option('--audience <name>', 'a saved audience')
    .option('--from-campaign <id>', "an earlier campaign's rows, chosen by --outcome")
    .option('--outcome <list>', 'outcomes to take from it, such as failed,expired', collectList)
    .option('--include-maybe-sent', 'also take its rows that may have been sent')
    .option('--messages <file...>', 'NDJSON files of whole messages, each with its own target')
    .optionsGroup('Campaign:');
  return addOptions(command, campaignOptions).optionsGroup('Options:');
}

function audienceOf(flags: RequestFlags): AudienceInput | undefined {
  const { to, messages, audience, fromCampaign, outcome, includeMaybeSent } = flags;
  if ([to, messages, audience, fromCampaign].filter((given) => given !== undefined).length > 1)
    throw invalid('Give only one of --to, --audience, --from-campaign and --messages');
  if (flags.query !== undefined && !to) throw invalid('--query goes with --to and a postgres:// URL');
  if (fromCampaign !== undefined) {
    if (!outcome) throw invalid('--from-campaign needs --outcome, such as failed,expired');
    return { campaign: fromCampaign, outcomes: outcome, includeMaybeSent };
  }
  if (outcome || includeMaybeSent) throw invalid('--outcome and --include-maybe-sent go with --from-campaign');
  const files = to ?? messages;
  if (files) return sourceOf(files, flags.query);
  return audience === undefined ? undefined : { saved: audience };
}

export async function requestOf(path: string | undefined, flags: RequestFlags): Promise<CampaignRequest> {
  const to = audienceOf(flags);
  const options = pickOptions(campaignOptions, flags);
  if ([path, ...(flags.to ?? []), ...(flags.exclude ?? [])].filter((file) => file === '-').length > 1)
    throw invalid('Only one input can come from stdin');
  if (path === undefined) {
    if (flags.messages || flags.fromCampaign) return { ...options, to };
    throw invalid('Name the message file first, as in: pushpace send message.json --to tokens.csv');
  }
  if (flags.messages) throw invalid('--messages holds whole messages, so give no message file with it');
  if (!to && /\.(ndjson|jsonl)(\.gz)?$/i.test(path)) return { ...options, to: { files: [path] } };
  const message = await (await import('../../audience/formats/json-file.js')).readJsonFile(path);
  if (Array.isArray(message)) throw invalid(`${path} holds a list. For whole messages, use --messages ${path}`);
  return { ...options, message, to };
}

/** Every file that the request reads, with globs expanded. */
export async function inputFiles(path: string | undefined, flags: RequestFlags): Promise<string[]> {
  const to = flags.query === undefined ? flags.to : undefined;
  const patterns = [path ?? [], to ?? [], flags.messages ?? [], flags.exclude ?? []].flat();
  if (patterns.length === 0) return [];
  return (await (await import('../../audience/formats/bytes.js')).openFiles(patterns)).map(({ name }) => name);
}
