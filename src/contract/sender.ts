// What the library needs of a service, beyond the operations that every door has.
import type { AudienceInfo, AudienceSource } from './audiences.js';
import type { SaveOptions } from './campaign-options.js';
import type { CampaignPlan, CampaignRequest, Prepared } from './drafts.js';
import type { EventSource } from './events.js';
import type { ServiceClient } from './index.js';
import type { SingleResult, SingleSendClient } from './singles.js';

export interface SenderClient extends ServiceClient, SingleSendClient, EventSource {
  /** Begins to send the store's unpaused work. */
  start(options?: { singlesOnly?: boolean }): Promise<void>;
  /** Sends no more, records the requests in flight and gives back all that it had claimed. */
  stop(): Promise<void>;
  /** As `stop`, until it is called with false. */
  setSuspended(suspended: boolean): Promise<void>;
  /** Turns the `outcomes` events on or off. */
  reportOutcomes(on: boolean): Promise<void>;
  /** What is known of a single send, for a day after it has settled. */
  single(id: string): Promise<SingleResult>;

  // `reading` is the caller's name for one reading of an audience, by which it can `abandon` that.
  plan(request: CampaignRequest, reading?: string): Promise<CampaignPlan>;
  prepare(request: CampaignRequest, reading?: string): Promise<Prepared>;
  addAudience(name: string, from: AudienceSource, options?: SaveOptions, reading?: string): Promise<AudienceInfo>;
  abandon(reading: string): Promise<void>;
}
