// Whether one person may get one more message, given what they have had.
import type { FrequencyCap } from '../contract/caps.js';

/** What a cap counts: a campaign, however many of a person's devices it goes to, or one single send. */
export interface Message {
  campaign: number;
  /** A single send's address, as one number. 0 for a campaign. */
  single: number;
  category: string;
}

/** What became of a message on one of a person's devices. */
export interface Use extends Message {
  /** `held` is about to be sent. One that is still held at its `atMs` belonged to a crashed worker, and may have gone. */
  kind: 'accepted' | 'maybe' | 'held';
  /** It reached FCM no later than this. */
  atMs: number;
}

export const covers = (cap: Pick<FrequencyCap, 'category'>, category: string): boolean =>
  cap.category === null || cap.category === category;

export const isSameMessage = (one: Message, other: Message) =>
  one.campaign === other.campaign && one.single === other.single;
const isUnderWay = ({ kind, atMs }: Use, nowMs: number) => kind === 'held' && atMs > nowMs;

/** A message counts from its first acceptance. Until it has one, it counts from the last time that it may have gone. */
function outranks(use: Use, other: Use): boolean {
  if (use.kind === 'accepted') return other.kind !== 'accepted' || use.atMs < other.atMs;
  return other.kind !== 'accepted' && use.atMs > other.atMs;
}

/** One use for each message that counts against the cap. */
function counted(uses: readonly Use[], cap: FrequencyCap, nowMs: number): Use[] {
  const byMessage: Use[] = [];
  for (const use of uses) {
    if (!covers(cap, use.category)) continue;
    const place = byMessage.findIndex((other) => isSameMessage(use, other));
    if (place < 0) byMessage.push(use);
    else if (outranks(use, byMessage[place] as Use)) byMessage[place] = use;
  }
  return byMessage.filter(({ atMs }) => atMs > nowMs - cap.perMs);
}

/** The messages that were or may have been sent within the cap's period. */
export function usedBy(uses: readonly Use[], cap: FrequencyCap, nowMs: number): Use[] {
  const ended = uses.filter((use) => !isUnderWay(use, nowMs));
  return counted(ended, cap, nowMs);
}

/** `undecided` depends on other messages that are on their way, and that give their part back if they fail. */
export type Ruling = 'allowed' | 'capped' | 'undecided';

export function ruleOn(message: Message, uses: readonly Use[], caps: readonly FrequencyCap[], nowMs: number): Ruling {
  if (uses.some((use) => use.kind === 'accepted' && isSameMessage(use, message))) return 'allowed';
  const others = uses.filter((use) => !isSameMessage(use, message));
  const inReach = caps.filter((cap) => others.length >= cap.max && covers(cap, message.category));
  if (inReach.some((cap) => usedBy(others, cap, nowMs).length >= cap.max)) return 'capped';
  return inReach.some((cap) => counted(others, cap, nowMs).length >= cap.max) ? 'undecided' : 'allowed';
}
