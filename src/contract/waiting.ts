// Why one recipient's message is still pending.
import type { Phase } from './overview.js';

export interface Waiting {
  /** `stopped` is about its campaign, and `held` about the whole project. With `queued`, nothing but others is in its way. */
  kind: 'stopped' | 'scheduled' | 'night' | 'held' | 'retrying' | 'queued';
  /** One plain sentence. It names no time: that is `untilMs`, to be shown in the reader's own zone. */
  why: string;
  untilMs?: number;
}

const standstills: Phase['kind'][] = ['stopped', 'halted', 'paused', 'unreachable', 'quota-hold', 'outage'];

/** Whether no message can move. */
export const stopsEverything = ({ kind }: Phase) => standstills.includes(kind);
