import type { DeadToken } from '../contract/dead-tokens.js';
import type { PushpaceError } from '../contract/errors.js';
import type { SettingChange, Throttled } from '../contract/events.js';
import type { RolloutRoute } from '../contract/rollout-plan.js';
import type { RolloutEvent } from '../contract/rollout-status.js';
import type { Settings } from '../contract/settings.js';
import type { Halt } from '../contract/states.js';
import type { OpenTransport, Trouble, Verdict } from '../fcm/transport.js';
import type { Clock } from '../runtime/clock.js';
import type { BlockResults } from '../store/campaigns/results.js';
import type { People } from '../store/erasure/people.js';
import type { Row } from '../store/rows/row.js';
import type { Scope } from '../store/scope.js';

export interface Timing {
  /** Between passes of the gate. */
  tickMs: number;
  /** The least time between two commits of one kind, so that under load single sends share them. */
  groupMs: number;
  /** The longest that a result waits for a commit. */
  flushMs: number;
  /** How far ahead of the gate the intent to send is recorded. */
  intentMs: number;
  /** Sending waits while any result has gone unrecorded for this long. */
  maxUnrecordedMs: number;
  /** Between renewals of the lease while there is work. Idle, or in a large fleet, it is twice this. */
  renewMs: number;
  leaseMs: number;
}

export const defaultTiming: Timing = {
  tickMs: 10,
  groupMs: 4,
  flushMs: 150,
  intentMs: 200,
  maxUnrecordedMs: 250,
  renewMs: 500,
  leaseMs: 5000,
};

/** Opens transports on one route to FCM. */
export interface Connector {
  open: OpenTransport;
  /** Tries one `validate_only` request, apart from any open transport. */
  probe(): Promise<Verdict | Trouble>;
}

/** Results with the rows that they are for, in step. */
export interface Recorded extends BlockResults {
  rows: Row[];
}

export interface EngineListener {
  /** These are now in the store. Some may be `pending`: attempts that will be retried. */
  recorded(results: Recorded[], dead: DeadToken[]): void;
  /** This process's commit finished or halted the campaign. */
  campaignEnded(campaign: number): void;
  /** Told once the requests in flight have been answered and recorded, and with `undefined` on recovery. */
  halted(halt: Halt | undefined): void;
  throttled(throttled: Throttled): void;
  /** The fleet's quota or ramp has changed, or is not what this process would use alone. */
  settingChanged(change: SettingChange): void;
  rolloutMoved(event: RolloutEvent): void;
  storeFailed(error: PushpaceError, transient: boolean): void;
  /**
   * The lease was lost, so the store may have forgotten its last writes, and may give their ids to other rows. Nothing
   * more is stored until this has resolved. If it fails, it is called again.
   */
  storeRewound(): Promise<void>;
  /** These people are being erased, and nothing more of theirs will be recorded. */
  erased(people: People): void;
  /** While true, no more of any campaign's rows are claimed. It is asked again at least once a second. */
  isBehind(): boolean;
  /** After each renewal. `alone` means that nobody else can have recorded anything since the last. */
  renewed(alone: boolean): void;
}

export interface EngineOptions {
  scope: Scope;
  project: string;
  settings: Settings;
  /** To the usual route, or to a rollout's new one. */
  connect(route?: RolloutRoute): Promise<Connector>;
  /** Work on this campaign alone. `scope.singles` takes single sends, and no campaign's work. */
  only?: number;
  clock: Clock;
  random(): number;
  timing: Timing;
  listener: EngineListener;
}
