// What the library needs of a service, beyond the operations that every interface has.
import type { AudienceInfo, AudienceSource } from './audiences.js';
import type { SaveOptions } from './campaign-options.js';
import type { CampaignPlan, CampaignRequest, Prepared } from './drafts.js';
import type { EventSource, EventType } from './events.js';
import type { ServiceClient } from './index.js';
import type { Overview } from './overview.js';
import type { SingleResult, SingleSendClient } from './singles.js';

export interface SenderClient
  extends Omit<ServiceClient, keyof AbandonableReadings>,
    AbandonableReadings,
    SingleSendClient,
    EventSource {
  /** False if nobody chose a store, so that work would be lost with the process. */
  readonly hasStore: boolean;
  /** Begins to send the store's unpaused work. */
  start(options?: { singlesOnly?: boolean }): Promise<void>;
  /** Sends no more, records the requests in flight and gives back all that it had claimed. */
  stop(): Promise<void>;
  /** As `stop`, until it is called with false. */
  setSuspended(suspended: boolean): Promise<void>;
  /** Says which events have listeners. Others may be left untold, but for those that end a caller's wait. */
  listenFor(types: EventType[]): Promise<void>;
  /** The part of the overview that a key which only sends may read. */
  phase(): Promise<Pick<Overview, 'phase' | 'nowMs'>>;
  /** What is known of a single send, for a day after it has settled. */
  single(id: string): Promise<SingleResult>;
}

/** `reading` is the caller's name for one reading of an audience, by which it can `abandon` that. */
export interface AbandonableReadings {
  plan(request: CampaignRequest, reading?: string): Promise<CampaignPlan>;
  prepare(request: CampaignRequest, reading?: string): Promise<Prepared>;
  addAudience(name: string, from: AudienceSource, options?: SaveOptions, reading?: string): Promise<AudienceInfo>;
  abandon(reading: string): Promise<void>;
}
