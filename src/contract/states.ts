export const targetKinds = ['token', 'fid', 'topic', 'condition'] as const;
export type TargetKind = (typeof targetKinds)[number];

export interface Target {
  kind: TargetKind;
  target: string;
}

/** In order of priority. Code and store name a lane by its index. */
export const lanes = ['urgent', 'normal', 'bulk'] as const;
export type Lane = (typeof lanes)[number];

/** How a recipient's message ended. */
export const outcomes = ['accepted', 'dead', 'failed', 'expired', 'unknown', 'skipped', 'cancelled'] as const;
export type Outcome = (typeof outcomes)[number];
export type Counts = Record<Outcome | 'total' | 'pending', number>;

export const campaignStates = ['awaiting-approval', 'running', 'paused', 'halted', 'cancelled', 'finished'] as const;
export type CampaignState = (typeof campaignStates)[number];
export const unfinishedStates: CampaignState[] = ['awaiting-approval', 'running', 'paused', 'halted'];
export const endedStates: CampaignState[] = ['finished', 'cancelled'];
export const hasEnded = ({ state }: { state: CampaignState }): boolean => endedStates.includes(state);
/** Nothing is wrong with it, and it goes on when a person says so. */
export const waitsForPerson = ({ state }: { state: CampaignState }): boolean =>
  state === 'paused' || state === 'awaiting-approval';

/** Why sending has stopped until a person acts. */
export interface Halt {
  reason: string;
  detail: string;
}

/** The reason of the one halt that never ends: the sender has met a bug of its own, and has stopped as if it had crashed. */
export const crashReason = 'INTERNAL_ERROR';
