// The public library.
import { invalid } from '../contract/errors.js';
import { Lifecycle } from './lifecycle.js';
import { type SenderOptions, setupFrom } from './options.js';
import { Sender } from './sender.js';

export { cancelStoreCopy, copyStore, markStoreRestored } from '../client/whole-store.js';
export type { Amended, AmendmentPlan, AmendOptions, CampaignMessage } from '../contract/amendments.js';
export type { ApprovalPlan } from '../contract/approvals.js';
export type { AudienceInfo } from '../contract/audiences.js';
export type { AuditEntry, AuditFilter } from '../contract/audit.js';
export type { CampaignAudience } from '../contract/campaign-audience.js';
export type { CampaignOptions, SaveOptions } from '../contract/campaign-options.js';
export type { CampaignStatus, Cancelled, CancelOptions, RecipientResult, ResultFilter } from '../contract/campaigns.js';
export type { Allowance, CapFilter, CapOptions, CapSet, CountedMessage, FrequencyCap } from '../contract/caps.js';
export type { DeadToken } from '../contract/dead-tokens.js';
export type { CampaignPlan } from '../contract/drafts.js';
export type { Duration } from '../contract/duration.js';
export type { Erasure } from '../contract/erasure.js';
export { type ErrorCode, PushpaceError, type RerunReason } from '../contract/errors.js';
export type { OutcomeEvent, SenderEvents, Throttled } from '../contract/events.js';
export type { KeyInfo, KeyOptions, NewKey } from '../contract/keys.js';
export type { FoundMessage, Lookup, LookupOptions, SavedRow } from '../contract/lookup.js';
export type { ControlsChange, ControlsView, Overview } from '../contract/overview.js';
export type { ListDifference } from '../contract/reruns.js';
export type { PlanOptions as RolloutPlanOptions, RolloutPlan } from '../contract/rollout-plan.js';
export type { RolloutEvent } from '../contract/rollout-status.js';
export type { RolloutView } from '../contract/rollouts.js';
export {
  type Fate,
  type SingleRecord as SendRecord,
  type SingleResult as SendResult,
  UnfinishedSendError,
} from '../contract/singles.js';
export type { CampaignState, Halt, Lane, Outcome } from '../contract/states.js';
export type {
  Suppression,
  SuppressionFilter,
  SuppressionPage,
  SuppressionPlan,
  SuppressOptions,
} from '../contract/suppressions.js';
export type { Usage, UsageOptions } from '../contract/usage.js';
export type { UserIds } from '../contract/user-ids.js';
export type { CopyOptions, RestoredStore, RestoreOptions, StoreCopy } from '../contract/whole-store.js';
export type { Message } from '../message/check/parse.js';
export type { Campaign } from './campaign.js';
export type { Caps } from './caps.js';
export type { Keys } from './keys.js';
export type { CloseOptions, SenderOptions } from './options.js';
export { planRollout, type Rollouts } from './rollouts.js';
export type { Audience, AudienceSource } from './rows.js';
export type { CampaignRequest, Sender } from './sender.js';
export type { SendOptions } from './sends.js';

/**
 * Checks the settings and the key, opens the store, and begins on any unpaused work in it. With `server`, it only checks
 * that the server takes the key. Make one for each project.
 */
export async function createSender(options: SenderOptions = {}): Promise<Sender> {
  if (typeof options !== 'object' || options === null) throw invalid('createSender takes an object of options');
  return new Sender(await Lifecycle.start(await setupFrom(options)));
}
