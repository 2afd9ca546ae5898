// Whether a campaign can be given a new message, and what the person who asks should know.

import { listNames } from '../../audience/columns/names.js';
import type { AmendOptions } from '../../contract/amendments.js';
import { invalid, messageOf, PushpaceError } from '../../contract/errors.js';
import { hasEnded } from '../../contract/states.js';
import type { WireMessage } from '../../contract/wire-message.js';
import { compileMessage } from '../../message/encode/encode.js';
import { isDisplayed } from '../../message/shown.js';
import { loadTemplate, localeField, type Template } from '../../message/templates/template.js';
import { readWholeAudience } from '../../store/audiences/read-blocks.js';
import { currentMessageOf, listCorrections, versionOf } from '../../store/campaigns/amendments.js';
import { type CampaignRecord, type CampaignSpec, readSpec } from '../../store/campaigns/campaigns.js';
import { listEarlierRuns } from '../../store/campaigns/earlier-runs.js';
import { messageDigestOf } from '../../store/campaigns/message-digest.js';
import type { Row } from '../../store/rows/row.js';
import type { Scope } from '../../store/scope.js';
import { formatCount } from '../../text/numbers.js';
import { isLarge } from '../approvals/hold.js';
import { findCampaign } from '../campaigns/control.js';
import { rowsRemoved } from '../campaigns/results.js';
import type { Context } from '../context.js';
import { checkOptOutsReach } from '../people/unsure-ids.js';

/** Every version is kept in the campaign's own row, which each worker reads. */
const maxAmendments = 100;

export interface Amendment {
  campaign: CampaignRecord;
  audience: number;
  template: Template;
  /** The version in force when it was checked. */
  version: number;
  unchanged: boolean;
  /** The rows of the campaign and its corrections that are still to be sent. */
  unsent: number;
  sample: WireMessage | undefined;
  warnings: string[];
}

const conflict = ({ name }: CampaignRecord, why: string, option?: string) =>
  new PushpaceError('conflict', `The campaign "${name}" ${why}`, { campaign: name, option });

export const outdated = (campaign: CampaignRecord, version: number) =>
  conflict(
    campaign,
    `is not at version ${version}, from which this amendment was made, so nothing was changed. Look at its message, and try again`,
  );

const neededColumns = ({ columns, localised }: Template) => (localised ? [...columns, localeField] : columns);

/** Returns the first row that can be sent. It reads them all only if the message uses their values. */
async function checkRows(scope: Scope, audience: number, spec: CampaignSpec, template: Template) {
  const kept = new Set(neededColumns(await loadTemplate(spec.message, { isStored: true })));
  const unseen = new Set(neededColumns(template).filter((name) => !kept.has(name)));
  const placeOf = ({ file, row }: Row) => `${spec.files[file]}:${row}`;
  let first: Row | undefined;
  let problem: string | undefined;
  for await (const page of readWholeAudience(scope, audience, 'sendable')) {
    for (const row of page.flatMap(({ rows }) => rows)) {
      if (row.erased) continue;
      first ??= row;
      if (unseen.size > 0) for (const name in row.fields) kept.add(name);
      if (!template.personalised || problem) continue;
      try {
        const name = template.missing(row.fields);
        if (name !== undefined)
          problem = `${placeOf(row)} has no "${name}", which the new message needs. Give it a default, as in {{ ${name} | default: "…" }}`;
      } catch (error) {
        problem = `${placeOf(row)}: ${messageOf(error)}`;
      }
    }
    for (const name of unseen) if (kept.has(name)) unseen.delete(name);
    if (first && unseen.size === 0 && (problem || !template.personalised)) break;
  }
  const [absent] = unseen;
  if (absent !== undefined) throw notKept(absent, kept);
  if (problem) throw invalid(problem, { option: 'message' });
  return first;
}

function notKept(name: string, kept: ReadonlySet<string>): PushpaceError {
  const columns = [...kept].filter((column) => !column.startsWith('$'));
  const what = name === localeField ? "each row's locale" : `the column "${name}"`;
  return invalid(
    `The new message needs ${what}, which the campaign did not keep. It has ${columns.length > 0 ? listNames(columns) : 'no columns'}. Nothing was changed`,
    { option: 'message' },
  );
}

/** What each platform would go by to replace a notification: the message's own keys, or else ours. */
function replaceKeysOf(message: WireMessage): string {
  const body = compileMessage(message, { validateOnly: false }).encode(
    { kind: 'token', target: 'any' },
    { nowMs: 0, replaceKey: 'ours' },
  );
  return JSON.stringify(body.match(/"(tag|apns-collapse-id)":"(\\.|[^"\\])*"/gi));
}

function replacementWarnings(
  { settings }: Context,
  spec: CampaignSpec,
  old: WireMessage,
  fresh: WireMessage,
): string[] {
  const warnings: string[] = [];
  if (!isDisplayed(old) || !isDisplayed(fresh))
    warnings.push('One of the two messages shows no notification, so it is for the app to replace what it showed.');
  else if (replaceKeysOf(old) !== replaceKeysOf(fresh))
    warnings.push('The two messages differ in a tag or a collapse id, so the new one may appear beside the old one.');
  else if (!settings.replaceKeys && spec.replaceKey === undefined)
    warnings.push(
      'With `replaceKeys: false`, the new message appears beside the old one unless both have their own tag.',
    );
  if (spec.terms?.atLocal && !spec.night)
    warnings.push('The correction goes at once, whatever the time is for each recipient.');
  return warnings;
}

/** A resend of the same message is a campaign of its own, which shares only the replace key. */
async function resendWarnings(scope: Scope, { id }: CampaignRecord, spec: CampaignSpec): Promise<string[]> {
  const messageDigest = messageDigestOf(currentMessageOf(spec));
  const query = { messageDigest, sinceMs: 0, afterId: id };
  const warnings: string[] = [];
  for (const { name, spec: laterSpec } of await listEarlierRuns(scope.db.sql, scope, query)) {
    const isResend = laterSpec.replaceKeyOf === (spec.replaceKeyOf ?? id);
    if (isResend && messageDigestOf(currentMessageOf(laterSpec)) === messageDigest)
      warnings.push(`The resend "${name}" has the old message too. Amend it separately.`);
  }
  return warnings;
}

function checkAmendable(campaign: CampaignRecord, spec: CampaignSpec): void {
  const { corrects } = campaign.header;
  if (corrects !== undefined) throw conflict(campaign, `is a correction. Amend "${corrects}", and both will change`);
  if (spec.message === undefined)
    throw conflict(campaign, 'has a message of its own in each row, so it has no one message to amend');
}

async function checkSameKind(spec: CampaignSpec, template: Template): Promise<void> {
  const { target } = await loadTemplate(spec.message, { isStored: true });
  if (template.target && (template.target.kind !== target?.kind || template.target.target !== target.target))
    throw invalid(
      `The new message names a ${template.target.kind}, and an amendment cannot change who a campaign goes to`,
      {
        option: 'message',
      },
    );
  if (template.validateOnly && !spec.dryRun)
    throw invalid('The new message has validate_only, and an amendment cannot make a campaign a dry run', {
      option: 'message',
    });
}

/** Throws if the amendment cannot be made. It changes nothing. */
export async function checkAmendment(
  context: Context,
  id: string,
  message: unknown,
  { replaceSent = false, idColumn, ifVersion }: AmendOptions,
): Promise<Amendment> {
  const { scope } = context;
  if (message === undefined || message === null) throw invalid('A message is needed', { option: 'message' });
  const campaign = await findCampaign(scope, id);
  const { audience, state, header } = campaign;
  const spec = await readSpec(scope, campaign.id);
  if (audience === null || !spec.files) throw rowsRemoved(campaign);
  checkAmendable(campaign, spec);
  const template = await loadTemplate(message);
  await checkSameKind(spec, template);

  const current = currentMessageOf(spec);
  const unchanged = messageDigestOf(template.source) === messageDigestOf(current);
  // A repeat finds its own message in force, and undoes nobody's.
  if (ifVersion !== undefined && ifVersion !== versionOf(spec) && !unchanged) throw outdated(campaign, ifVersion);
  const family = [campaign, ...(await listCorrections(scope.db.sql, campaign.id))];
  const unsent = family.reduce((sum, member) => sum + (hasEnded(member) ? 0 : member.counts.pending), 0);
  if (unsent === 0 && !replaceSent && !unchanged)
    throw conflict(
      campaign,
      `is ${state}, so no row is left to amend. To correct what was sent, add \`replaceSent: true\``,
      'replaceSent',
    );
  if (!unchanged && versionOf(spec) >= maxAmendments)
    throw conflict(campaign, `has been amended ${formatCount(maxAmendments)} times, which is the most`);
  if (replaceSent) {
    if (idColumn === undefined) await checkOptOutsReach(scope, spec, { mayName: false });
    if (spec.dryRun) throw conflict(campaign, 'is a dry run, so nobody got a message to replace', 'replaceSent');
    if (spec.expires && scope.db.now() >= header.deadlineMs)
      throw conflict(
        campaign,
        'has expired, and its correction would too. Send the new message as a campaign of its own',
      );
    const removed = family.find((member) => member.audience === null);
    if (removed && unchanged)
      throw conflict(removed, 'has had its results removed, so it is no longer known who has this message already');
  }

  const first = await checkRows(scope, audience, spec, template);
  const sample = first && template.render(first.fields);
  const warnings = [...template.warnings];
  if (!unchanged) warnings.push(...(await resendWarnings(scope, campaign, spec)));
  if ((!unchanged || replaceSent) && (await isLarge(scope.db.sql, context, campaign)))
    warnings.push('Nobody gets the new message, or any more of the old one, until a second person has approved it.');
  if (state === 'paused' || state === 'halted')
    warnings.push(`The campaign is ${state}, and its unsent rows wait for \`resume\`.`);
  if (replaceSent && first && sample)
    warnings.push(
      ...replacementWarnings(
        context,
        spec,
        (await loadTemplate(spec.message, { isStored: true })).render(first.fields),
        sample,
      ),
    );
  return { campaign, audience, template, version: versionOf(spec), unchanged, unsent, sample, warnings };
}
