// The plan that an approver reads, and the approval of exactly that plan.
import { hash } from 'node:crypto';
import type { ApprovalPlan } from '../../contract/approvals.js';
import type { CampaignStatus } from '../../contract/campaigns.js';
import { PushpaceError } from '../../contract/errors.js';
import { loadTemplate } from '../../message/templates/template.js';
import { currentMessageOf, messagesOf, versionOf } from '../../store/campaigns/amendments.js';
import { grantApproval } from '../../store/campaigns/approvals.js';
import { type CampaignRecord, type CampaignSpec, readSpec } from '../../store/campaigns/campaigns.js';
import { setUnapproved } from '../../store/replace/keys.js';
import { type Scope, withLaunchLock } from '../../store/scope.js';
import { localOptionsOf } from '../campaigns/audience.js';
import { findCampaign, statusOf } from '../campaigns/control.js';
import { withResults } from '../campaigns/results.js';
import type { Context } from '../context.js';
import { hasTopics, personOf, readLocked } from './hold.js';

const sampleCount = 3;

const conflict = ({ name }: CampaignRecord, why: string) =>
  new PushpaceError('conflict', `The campaign "${name}" ${why}`, { campaign: name });

function checkAwaiting(campaign: CampaignRecord): void {
  if (campaign.state !== 'awaiting-approval') throw conflict(campaign, `is ${campaign.state}, and awaits no approval`);
}

/** It was given a time to start, and that has passed. */
const isLate = ({ db }: Scope, { header }: CampaignRecord, { at, local }: CampaignSpec) =>
  (at !== undefined || local !== undefined) && header.startsAtMs < db.now();

/** A campaign's rows and options never change, so these say all that it will send, and when. */
const planIdOf = (scope: Scope, campaign: CampaignRecord, spec: CampaignSpec) =>
  hash('sha256', [scope.salt, campaign.id, versionOf(spec), isLate(scope, campaign, spec)].join()).slice(0, 12);

async function samplesOf(scope: Scope, campaign: CampaignRecord, spec: CampaignSpec): Promise<ApprovalPlan['samples']> {
  const template =
    spec.message === undefined ? undefined : await loadTemplate(currentMessageOf(spec), { isStored: true });
  const samples: ApprovalPlan['samples'] = [];
  for await (const page of withResults(scope, campaign, { outcomes: ['pending'] })) {
    for (const [row, { outcome }] of page) {
      if (outcome !== 'pending' || row.erased) continue;
      samples.push({
        at: `${spec.files[row.file]}:${row.row}`,
        // A topic says whom it reaches. A token says nothing, and its readers are recorded.
        target: row.kind === 'topic' || row.kind === 'condition' ? row.target : undefined,
        message: template ? template.render(row.fields) : JSON.parse(row.message ?? '{}'),
      });
      if (samples.length === sampleCount) return samples;
    }
  }
  return samples;
}

function optionsOf(spec: CampaignSpec): ApprovalPlan['options'] {
  return { where: spec.where, ...localOptionsOf(spec), atMostOnce: spec.atMostOnce || undefined };
}

async function warningsOn(scope: Scope, campaign: CampaignRecord, spec: CampaignSpec): Promise<string[]> {
  const { id, header } = campaign;
  return [
    (await hasTopics(scope.db.sql, scope, id)) &&
      'It goes to a topic or a condition, which may reach any number of devices.',
    spec.message === undefined && 'Each row has a message of its own, and only the first few are shown.',
    isLate(scope, campaign, spec) &&
      'Its start has passed. Those who were due by now get it as soon as it is approved.',
    spec.expires && header.deadlineMs < scope.db.now() && 'It has expired, so nobody will get it.',
    header.approval?.isPaused && 'It was stopped, so after its approval it waits for `resume`.',
  ].filter((warning) => typeof warning === 'string');
}

export function approvalOperations(context: Context) {
  const { scope } = context;
  return {
    /** A server calls it before it takes any request. A process that has the store itself holds no campaign back. */
    async enforceApprovals(): Promise<void> {
      context.approveAbove = context.settings.approveAbove;
    },

    async approvalPlan(id: string): Promise<ApprovalPlan> {
      const campaign = await findCampaign(scope, id);
      checkAwaiting(campaign);
      const spec = await readSpec(scope, campaign.id);
      return {
        planId: planIdOf(scope, campaign, spec),
        status: statusOf(campaign),
        message: currentMessageOf(spec) ?? null,
        earlierMessage: messagesOf(spec).at(-2),
        samples: await samplesOf(scope, campaign, spec),
        files: spec.files,
        options: optionsOf(spec),
        expiresAtMs: spec.expires ? campaign.header.deadlineMs : undefined,
        warnings: await warningsOn(scope, campaign, spec),
      };
    },

    async approve(id: string, planId: string): Promise<CampaignStatus> {
      const found = await findCampaign(scope, id);
      const { owner } = personOf(context);
      await withLaunchLock(scope, async (trx) => {
        const campaign = await readLocked(trx, scope, found.id);
        checkAwaiting(campaign);
        const askedBy = campaign.header.approval?.askedBy ?? [];
        const own = askedBy.find((asker) => asker.owner === owner);
        if (own)
          throw conflict(
            campaign,
            `needs a second person. It came from "${own.name}", and both that and you count as "${owner}". A key that was made through a server counts as its maker, so the approver must sign in as a person, or have a key that was made on the store itself`,
          );
        const spec = await readSpec(scope, campaign.id, trx);
        if (planId !== planIdOf(scope, campaign, spec))
          throw conflict(campaign, 'no longer has that plan, so nothing was approved. Read its plan again');
        await grantApproval(trx, scope, campaign);
        await setUnapproved(trx, campaign.id, false);
        const details = { version: versionOf(spec), askedBy: askedBy.map(({ name }) => name) };
        await context.audit(trx, { action: 'approve', subject: campaign.name, details });
      });
      context.engine?.wake();
      return statusOf(await findCampaign(scope, id));
    },
  };
}
