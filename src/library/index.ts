// The public library.
import { invalid } from '../contract/errors.js';
import { Runtime, type SenderOptions, settingsFrom } from './runtime.js';
import { Sender } from './sender.js';

export type { Duration } from '../contract/duration.js';
export { type ErrorCode, PushpaceError } from '../contract/errors.js';
export type { Halt, Throttled } from '../engine/options.js';
export type { Message } from '../message/parse.js';
export type { Lane } from '../policy/lanes.js';
export type { RolloutEvent, RolloutPlan } from '../policy/rollout/index.js';
export type { PlanOptions as RolloutPlanOptions } from '../policy/rollout/plan.js';
export type {
  AudienceInfo,
  CampaignOptions,
  CampaignPlan,
  CampaignState,
  CampaignStatus,
  ControlsChange,
  ControlsView,
  DeadToken,
  Outcome,
  Overview,
  RecipientResult,
  RolloutView,
  SaveOptions,
  SingleResult as SendResult,
} from '../service/index.js';
export type { Campaign, ResultFilter } from './campaign.js';
export type { OutcomeEvent, SenderEvents } from './events.js';
export { type Fate, UnfinishedSendError } from './outbox.js';
export { planRollout, type Rollouts } from './rollouts.js';
export type { Audience, AudienceSource } from './rows.js';
export type { CloseOptions, SenderOptions } from './runtime.js';
export type { CampaignRequest, Sender } from './sender.js';
export type { SendOptions } from './sends.js';

/** Checks the settings and the key, opens the store, and begins on any unpaused work in it. Make one for each project. */
export async function createSender(options: SenderOptions = {}): Promise<Sender> {
  if (typeof options !== 'object' || options === null) throw invalid('createSender takes an object of options');
  return new Sender(await Runtime.start(await settingsFrom(options)));
}
