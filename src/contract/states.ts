export const targetKinds = ['token', 'fid', 'topic', 'condition'] as const;

/** How a recipient's message ended. */
export const outcomes = ['accepted', 'dead', 'failed', 'expired', 'unknown', 'skipped', 'cancelled'] as const;
export type Outcome = (typeof outcomes)[number];
export type Counts = Record<Outcome | 'total' | 'pending', number>;

export const campaignStates = ['running', 'paused', 'halted', 'cancelled', 'finished'] as const;
export type CampaignState = (typeof campaignStates)[number];
export const unfinishedStates: CampaignState[] = ['running', 'paused', 'halted'];

/** Why sending has stopped until a person acts. */
export interface Halt {
  reason: string;
  detail: string;
}

/** The reason of the one halt that never ends: the sender has met a bug of its own, and has stopped as if it had crashed. */
export const crashReason = 'INTERNAL_ERROR';
