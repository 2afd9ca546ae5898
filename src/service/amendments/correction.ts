// Starts the campaign that takes an amended message to those who got an earlier one.
import { closedError, PushpaceError } from '../../contract/errors.js';
import { forecast } from '../../policy/forecast.js';
import { envelopeOf } from '../../policy/ramp.js';
import { isOlderVersionHeld, listCorrections, versionOf } from '../../store/campaigns/amendments.js';
import type { CorrectionBlock } from '../../store/campaigns/campaigns.js';
import {
  type CampaignRecord,
  type CampaignSpec,
  insertCampaign,
  listCampaigns,
  readSpec,
} from '../../store/campaigns/campaigns.js';
import { sweepCancelled } from '../../store/campaigns/cancellation.js';
import { findUncorrected, versionsWith } from '../../store/campaigns/corrections.js';
import { hasRows } from '../../store/campaigns/removal.js';
import type { Sql } from '../../store/database.js';
import { kindOfQueue } from '../../store/queue/queues.js';
import { type Scope, withLaunchLock } from '../../store/scope.js';
import { holdIfLarge } from '../approvals/hold.js';
import { findCampaign } from '../campaigns/control.js';
import { rowsRemoved } from '../campaigns/results.js';
import type { Context } from '../context.js';
import { readConditions } from '../fleet/fleet-state.js';
import type { Amendment } from './check.js';

const pollMs = 100;
/** Far longer than a request to FCM may take, or a dead worker's lease lasts. */
const maxWaitMs = 90_000;
const maxNameChars = 200;

const unfinishedAmendment = (name: string, why: string) =>
  new PushpaceError(
    'conflict',
    `The campaign "${name}" was amended, but nothing has been replaced, because ${why}. Repeat the \`amend\` to do that`,
    { campaign: name, maybeDone: true },
  );

async function readFamily(scope: Scope, name: string): Promise<[CampaignRecord, ...CampaignRecord[]]> {
  const campaign = await findCampaign(scope, name);
  return [campaign, ...(await listCorrections(scope.db.sql, campaign.id))];
}

/** Those who need a correction to get this amendment's message. */
export async function findRowsToCorrect(scope: Scope, { campaign, audience, template }: Amendment) {
  const family = await readFamily(scope, campaign.name);
  const isCurrent = versionsWith(await readSpec(scope, campaign.id), template.source);
  const withRows = family.filter((member) => member.audience !== null);
  const blocks = await findUncorrected(scope, audience, withRows, isCurrent);
  // With its results gone, nobody would seem to need one.
  if (!(await hasRows(scope, campaign.id))) throw rowsRemoved(campaign);
  return { family, blocks, total: blocks.reduce((sum, { size }) => sum + size, 0) };
}

/** Once this resolves, every attempt with an older version is either in the results or marked as in doubt. */
async function waitForOlderVersions(context: Context, name: string, version: number): Promise<void> {
  const { scope, clock } = context;
  const family = await readFamily(scope, name);
  const giveUpAtMs = clock.monotonic() + maxWaitMs;
  while (
    await isOlderVersionHeld(
      scope,
      family.map(({ id }) => id),
      version,
    )
  ) {
    if (clock.monotonic() > giveUpAtMs) throw unfinishedAmendment(name, 'a worker has not let go of the old message');
    await new Promise<void>((resolve) => clock.after(pollMs, resolve));
    if (context.closed) throw closedError();
  }
  for (const { id, state, counts } of family)
    if (state === 'cancelled' && counts.pending > 0) await sweepCancelled(scope, id);
}

/** Each cohort keeps its queue and its deadline. */
function cohortsOf(spec: CampaignSpec, blocks: readonly CorrectionBlock[], startMs: number) {
  const length = blocks.reduce((most, { cohort }) => Math.max(most, cohort + 1), 0);
  const cohorts = spec.cohorts.slice(0, length).map((cohort) => ({ ...cohort, startMs, count: 0 }));
  for (const { cohort, size } of blocks) (cohorts[cohort] as (typeof cohorts)[number]).count += size;
  return cohorts;
}

async function freeName(trx: Sql, scope: Scope, corrected: string): Promise<string> {
  for (let number = 1; ; number++) {
    const suffix = `-correction-${number}`;
    const name = [...corrected].slice(0, maxNameChars - suffix.length).join('') + suffix;
    if ((await listCampaigns(trx, scope, { name })).length === 0) return name;
  }
}

/** Resolves with the new campaign's name, or with nothing if nobody needs it. `version` is the amendment's own. */
export async function startCorrection(
  context: Context,
  amendment: Amendment,
  version: number,
): Promise<string | undefined> {
  const { scope } = context;
  const { name: corrected, id } = amendment.campaign;
  await waitForOlderVersions(context, corrected, version);
  const { family, blocks, total } = await findRowsToCorrect(scope, amendment);
  if (total === 0) return undefined;

  const { quotaPerMinute, blackouts, settings } = await readConditions(context);

  return withLaunchLock(scope, async (trx) => {
    const [campaign] = await listCampaigns(trx, scope, { id });
    const spec = await readSpec(scope, id, trx);
    const corrections = await listCorrections(trx, id);
    const withRows = (members: CampaignRecord[]) => members.filter(({ audience }) => audience !== null).length;
    if (!campaign || versionOf(spec) !== version || withRows([campaign, ...corrections]) !== withRows(family))
      throw unfinishedAmendment(corrected, 'it was changed again meanwhile');

    const name = await freeName(trx, scope, corrected);
    const nowMs = scope.db.now();
    const { header, rate } = campaign;
    const cohorts = cohortsOf(spec, blocks, nowMs);
    const { endMs } = forecast({
      cohorts: cohorts.filter(({ count }) => count > 0).map((cohort) => ({ ...cohort, ...kindOfQueue(cohort.queue) })),
      envelope: envelopeOf(quotaPerMinute, settings.ramp),
      rate: rate ?? undefined,
      fanoutsPerSecond: settings.fanoutsPerSecond,
      quietWindows: header.quietWindows,
      blackouts,
    });
    const correction = await insertCampaign(trx, scope, {
      name,
      audience: amendment.audience,
      correction: { of: id, blocks },
      rate: rate ?? undefined,
      total,
      cohorts,
      header: { ...header, corrects: corrected, startsAtMs: nowMs, plannedEndMs: endMs, skipped: {} },
      spec: { ...spec, replaceKeyOf: spec.replaceKeyOf ?? id, screenedAtMs: 0 },
    });
    await holdIfLarge(trx, context, correction);
    await context.audit(trx, { action: 'launch', subject: name, details: { total, corrects: corrected, version } });
    return name;
  });
}
