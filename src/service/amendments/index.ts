import {
  type Amended,
  type AmendmentPlan,
  type AmendOptions,
  amendOptions,
  type CampaignMessage,
} from '../../contract/amendments.js';
import { readOptions } from '../../contract/declare.js';
import { holdingProcess } from '../../runtime/clock.js';
import { addAmendment, listCorrections, versionOf } from '../../store/campaigns/amendments.js';
import { readSpec } from '../../store/campaigns/campaigns.js';
import { lockCampaign, moveCampaign } from '../../store/campaigns/controls.js';
import { hasRows } from '../../store/campaigns/removal.js';
import { withLaunchLock } from '../../store/scope.js';
import { holdIfLarge } from '../approvals/hold.js';
import { findCampaign, statusOf } from '../campaigns/control.js';
import { rowsRemoved } from '../campaigns/results.js';
import type { Context } from '../context.js';
import { type Amendment, checkAmendment, outdated } from './check.js';
import { findRowsToCorrect, startCorrection } from './correction.js';

const checkOptions = (options: AmendOptions) => readOptions('an option of an amendment', amendOptions, options);

export function amendmentOperations(context: Context) {
  const { scope } = context;
  const status = async (id: string) => statusOf(await findCampaign(scope, id));

  /** Resolves with the version that has the amendment's message. */
  async function putInForce({ campaign, template, unchanged, version: checked }: Amendment): Promise<number> {
    if (unchanged) return checked;
    const { id, name } = campaign;
    const version = checked + 1;
    await withLaunchLock(scope, async (trx) => {
      if (versionOf(await readSpec(scope, id, trx)) !== checked) throw outdated(campaign, checked);
      const amended = await addAmendment(trx, scope, id, template.source, template.tags);
      for (const one of amended) await holdIfLarge(trx, context, one);
      await context.audit(trx, { action: 'amend', subject: name, details: { version } });
    });
    context.engine?.wake();
    return version;
  }

  /** As running a `send` again does, this lifts an interruption, and leaves a person's pause. */
  async function resumeCorrections(campaign: number): Promise<void> {
    await withLaunchLock(scope, async (trx) => {
      const listInterrupted = async () => (await listCorrections(trx, campaign)).filter((one) => one.interrupted);
      for (const { id } of await listInterrupted()) await lockCampaign(trx, scope, id);
      for (const { id, name } of await listInterrupted()) {
        await moveCampaign(trx, scope, id, 'running');
        await context.audit(trx, { action: 'launch', subject: name, details: { resumed: true } });
      }
    });
  }

  async function amend(id: string, message: unknown, options: AmendOptions): Promise<Amended> {
    const checked = checkOptions(options);
    const { replaceSent } = checked;
    const amendment = await checkAmendment(context, id, message, checked);
    const version = await putInForce(amendment);
    const started = replaceSent ? await startCorrection(context, amendment, version) : undefined;
    if (replaceSent) await resumeCorrections(amendment.campaign.id);
    context.engine?.wake();
    // A repeat is told of the correction that is still on its way.
    const earlier = replaceSent ? await listCorrections(scope.db.sql, amendment.campaign.id) : [];
    const name = started ?? earlier.findLast(({ counts }) => counts.pending > 0)?.name;
    const correction = name === undefined ? undefined : await status(name);
    return { status: await status(id), correction, warnings: amendment.warnings };
  }

  return {
    async campaignMessage(id: string): Promise<CampaignMessage> {
      const campaign = await findCampaign(scope, id);
      const { message = null, amendments = [] } = await readSpec(scope, campaign.id);
      if (!(await hasRows(scope, campaign.id))) throw rowsRemoved(campaign);
      const versions = [{ message, atMs: campaign.createdAtMs }, ...amendments];
      const corrections = await listCorrections(scope.db.sql, campaign.id);
      return {
        message: versions.at(-1)?.message,
        version: amendments.length,
        versions: versions.map((version) => ({ message: version.message, at: new Date(version.atMs).toISOString() })),
        category: campaign.header.category,
        corrections: corrections.filter(({ deleted }) => !deleted).map(({ name }) => name),
      };
    },

    async planAmendment(id: string, message: unknown, options: AmendOptions = {}): Promise<AmendmentPlan> {
      const checked = checkOptions(options);
      const amendment = await checkAmendment(context, id, message, checked);
      const { version, unchanged, unsent, sample, warnings } = amendment;
      const toReplace = checked.replaceSent ? (await findRowsToCorrect(scope, amendment)).total : 0;
      return { version, unchanged, unsent, toReplace, sample, warnings };
    },

    amend: (id: string, message: unknown, options: AmendOptions = {}) => holdingProcess(amend(id, message, options)),
  };
}
