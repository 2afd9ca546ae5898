// An earlier campaign's rows as an audience.

import type { AudienceInput } from '../../../contract/audiences.js';
import type { CampaignRequest } from '../../../contract/drafts.js';
import { invalid, PushpaceError } from '../../../contract/errors.js';
import { outcomes } from '../../../contract/states.js';
import { oneOf, optional } from '../../../contract/values.js';
import { isDisplayed } from '../../../message/shown.js';
import type { Template } from '../../../message/templates/template.js';
import { currentMessageOf, messagesOf } from '../../../store/campaigns/amendments.js';
import { type CampaignRecord, type CampaignSpec, readSpec } from '../../../store/campaigns/campaigns.js';
import { messageDigestOf } from '../../../store/campaigns/message-digest.js';
import type { Row } from '../../../store/rows/row.js';
import type { Scope } from '../../../store/scope.js';
import { findCampaign } from '../../campaigns/control.js';
import type { CheckedRequest } from '../../campaigns/request.js';
import { withResults } from '../../campaigns/results.js';
import type { Context } from '../../context.js';
import type { SourceSpec } from '../reader/recipients.js';

/** The campaign whose rows are resent, and which of them. */
export interface FirstCampaign {
  to: Extract<AudienceInput, { campaign: string }>;
  campaign: CampaignRecord;
  spec: CampaignSpec;
}

export async function readFirstCampaign(scope: Scope, { to }: CampaignRequest): Promise<FirstCampaign | undefined> {
  if (!to || !('campaign' in to)) return undefined;
  const campaign = await findCampaign(scope, to.campaign);
  return { to, campaign, spec: await readSpec(scope, campaign.id) };
}

interface Resend {
  spec: SourceSpec;
  pieces: AsyncGenerator<Row[]>;
  /** How many rows the earlier campaign has. */
  total: number;
  replaceKeyOf: number | undefined;
}

/** Only a displayed message has a replace key. Each locale is rendered once to find out. */
function displayTest(template: Template): (row: Row) => boolean {
  const byLocale = new Map<string | undefined, boolean>();
  return ({ fields }) => {
    const locale = template.localeOf(fields);
    if (!byLocale.has(locale)) byLocale.set(locale, isDisplayed(template.render(fields)));
    return byLocale.get(locale) === true;
  };
}

/** Without a message, whether each row had its own. */
const hasHad = (spec: CampaignSpec, message: unknown) =>
  messagesOf(spec).map(messageDigestOf).includes(messageDigestOf(message));

const clockTime = (minuteOfDay: number) => new Date(minuteOfDay * 60_000).toISOString().slice(11, 16);

/**
 * Unless it states its own, a resend has those options of its first campaign that protect recipients. Without them it
 * would reach people who opted out of the category, or wake them.
 */
export function withInheritedOptions(request: CampaignRequest, { campaign, spec }: FirstCampaign): CampaignRequest {
  const { night, terms } = spec;
  const nightHours = request.nightHours ?? (night && `${clockTime(night.fromMinute)}-${clockTime(night.toMinute)}`);
  // A dry run takes no place in its key's order, so only its header has the key.
  const ownKey = spec.replaceKey ?? campaign.header.replaceKey;
  const usesZones = nightHours !== undefined || request.atLocal !== undefined;
  return {
    ...request,
    category: request.category || campaign.header.category,
    replaceKey: request.replaceKey ?? (hasHad(spec, request.message) ? ownKey : undefined),
    nightHours,
    defaultZone: request.defaultZone ?? (usesZones ? terms?.defaultZone : undefined),
  };
}

/** What the user should know of it is added to `warnings` as it is read. */
export function openResend(
  { scope, settings }: Context,
  { template, atMostOnce, again, replaceKey }: CheckedRequest,
  { to, campaign: earlier, spec }: FirstCampaign,
  warnings: string[],
): Resend {
  const wanted = to.outcomes.map((outcome) => optional('outcome', outcome, oneOf(outcomes)));
  if (!template && spec.message !== undefined) throw invalid('A message is needed');

  const isSameMessage = hasHad(spec, template?.source);
  const sharesKey = isSameMessage && replaceKey === spec.replaceKey;
  const isWithdrawn = isSameMessage && messageDigestOf(template?.source) !== messageDigestOf(currentMessageOf(spec));
  if (isWithdrawn && !again)
    throw new PushpaceError(
      'conflict',
      `The campaign "${earlier.name}" has been amended, and this is its old message. Give its current one or, to send the old one all the same, add \`again: true\``,
      { option: 'again', campaign: earlier.name },
    );
  // Whole messages each have a key of their own, made from the row's place in its campaign.
  const mayReplace = template && sharesKey && (replaceKey || settings.replaceKeys) && !spec.atMostOnce && !atMostOnce;
  const replacesFirst = mayReplace ? displayTest(template) : () => false;

  async function* chosenRows(): AsyncGenerator<Row[]> {
    let leftOut = 0;
    for await (const page of withResults(scope, earlier, { outcomes: wanted })) {
      const matching = page.filter(([, { outcome }]) => outcome !== 'pending' && wanted.includes(outcome));
      const safe = matching.filter(
        ([row, { outcome, maybeSent }]) =>
          outcome === 'accepted' || !maybeSent || row.erased || to.includeMaybeSent || replacesFirst(row),
      );
      leftOut += matching.length - safe.length;
      yield safe.map(([row]) => (template ? { ...row, message: undefined } : row));
    }
    if (leftOut > 0)
      warnings.push(`${leftOut} rows that may have been sent are left out. \`includeMaybeSent: true\` takes them too.`);
  }

  const label = `The campaign "${to.campaign}", which kept only the columns that it used,`;
  return {
    spec: { kind: 'stored', files: spec.files, label, columns: spec.columns, userIds: spec.userIds },
    pieces: chosenRows(),
    total: earlier.counts.total,
    replaceKeyOf: sharesKey ? (spec.replaceKeyOf ?? earlier.id) : undefined,
  };
}
