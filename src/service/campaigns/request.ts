import { compileWhere, type Where } from '../../audience/index.js';
import type { AudienceInput } from '../../contract/audiences.js';
import { campaignOptions } from '../../contract/campaign-options.js';
import { type CheckedOptionsOf, readOptions } from '../../contract/declare.js';
import type { CampaignRequest } from '../../contract/drafts.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { type Terms, termNames } from '../../contract/reruns.js';
import type { ZoneReading } from '../../message/cells/zones.js';
import { loadTemplate, type Template } from '../../message/templates/template.js';
import { bulkLane, normalLane } from '../../policy/lanes.js';

/** A request that has been checked. Times and spans are milliseconds, and `priority` is a lane's index. */
export interface CheckedRequest extends Omit<CheckedOptionsOf<typeof campaignOptions>, 'where'> {
  priority: number;
  dryRun: boolean;
  where?: Where;
  /** The time that a filter such as `seen>-30d` counts from. */
  nowMs: number;
  template: Template | undefined;
  to: AudienceInput | undefined;
  terms: Terms;
  /** Loaded only for a campaign that goes by local time. */
  zones: typeof import('../../policy/local-time.js') | undefined;
  /** Reads the zone in a cell. Present whenever `zones` is. */
  readZone: ((cell: unknown) => ZoneReading) | undefined;
}

const fileOptions = ['column', 'encoding', 'expectRows'] as const;
const zoneOptions = ['zoneColumn', 'defaultZone', 'offsetMinutes'] as const;

function blameMessage(error: unknown): never {
  throw error instanceof PushpaceError
    ? new PushpaceError(error.code, error.message, { cause: error, option: 'message', path: error.path })
    : error;
}

export async function checkRequest(
  { message, to, ...options }: CampaignRequest,
  nowMs: number,
): Promise<CheckedRequest> {
  const read = readOptions('an option of a campaign', campaignOptions, options);
  const where = read.where && compileWhere(read.where, nowMs);
  const template = message === undefined ? undefined : await loadTemplate(message).catch(blameMessage);
  if (template?.target && to)
    throw invalid(
      `The message names its own ${template.target.kind}, and an audience was given too. Remove one of them`,
      { option: 'to' },
    );
  if (!template?.target && !to)
    throw invalid('There is no one to send to: give an audience, or a token, fid, topic or condition in the message', {
      option: 'to',
    });
  if (read.rate !== undefined && read.spread !== undefined)
    throw invalid('Give a rate or a spread, not both', { option: 'spread' });

  if (read.at !== undefined && read.atLocal?.date !== undefined)
    throw invalid('Give `at`, or a date in `atLocal`, not both', { option: 'at' });

  // Exclusion lists are read in the same encoding.
  const forFiles = fileOptions.find((name) => read[name] !== undefined && !(name === 'encoding' && read.exclude));
  if (forFiles && to && ('saved' in to || 'campaign' in to))
    throw invalid(
      `\`${forFiles}\` is for reading files. These rows stay as they were stored, so give it when you save an audience or first send to them`,
      { option: forFiles },
    );

  const zones = read.atLocal !== undefined || read.nightHours ? await import('../../policy/local-time.js') : undefined;
  const forZones = zoneOptions.find((name) => read[name] !== undefined);
  if (forZones && !zones) throw invalid('A zone only matters with `atLocal` or `nightHours`', { option: forZones });
  const readZone = zones && (await import('../../message/cells/zones.js')).zoneReader(read.offsetMinutes);
  const defaultZone = read.defaultZone === undefined ? undefined : readZone?.(read.defaultZone);
  if (defaultZone?.problem) throw invalid(`defaultZone: ${defaultZone.why}`, { option: 'defaultZone' });
  const priority = read.priority ?? (to ? bulkLane : normalLane);
  return {
    ...read,
    where,
    nowMs,
    defaultZone: defaultZone?.zone,
    priority,
    dryRun: read.dryRun === true || template?.validateOnly === true,
    template,
    to,
    terms: Object.fromEntries(termNames.flatMap((name) => (read[name] === undefined ? [] : [[name, read[name]]]))),
    zones,
    readZone,
  };
}

/** The request as JSON that checks to the same, for when its audience has been read. It holds no row and no password. */
export function plainRequest(given: CampaignRequest, { template, dryRun, at, to }: CheckedRequest): CampaignRequest {
  return {
    ...given,
    message: template?.source,
    dryRun,
    at: at === undefined ? undefined : new Date(at).toISOString(),
    to: to && ('campaign' in to || 'saved' in to ? to : { files: [] }),
  };
}
