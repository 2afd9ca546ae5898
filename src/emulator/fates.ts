import { invalid } from '../errors.js';
import { type Digest, placeOf } from './chance.js';
import type { ModelSettings } from './settings.js';

/** A target that starts with one of these has that fate. */
export const FATE_MARKERS = {
  dead: 'dead-',
  malformed: 'malformed-',
  otherProject: 'other-project-',
  badApnsKey: 'bad-apns-key-',
  hot: 'hot-',
} as const;

type BadFate = keyof typeof FATE_MARKERS;
export type Fate = 'live' | BadFate;

const BAD_FATES = Object.keys(FATE_MARKERS) as BadFate[];
const MARKED = new RegExp(`^(?:${Object.values(FATE_MARKERS).join('|')})`);
const LOOSE_TOKEN = /^[\w:.-]+$/;
const REAL_TOKEN = /^(?:[\w-]+:APA91b[\w-]{100,}|[cdef][\w-]{21})$/;

/** What FCM will always say about a device. */
export class Fates {
  private readonly listed = new Map<string, BadFate>();
  private readonly shares: { fate: BadFate; below: number }[] = [];

  constructor(private readonly settings: ModelSettings) {
    let below = 0;
    for (const fate of BAD_FATES) {
      const chosen = settings[fate];
      if (typeof chosen !== 'number') for (const target of chosen) this.listed.set(target, fate);
      else if (chosen > 0) {
        below += chosen;
        this.shares.push({ fate, below });
      }
    }
    if (below > 1 + 1e-9) throw invalid(`The shares of ${BAD_FATES.join(', ')} add up to more than 1.`);
  }

  of(target: string, digest: Digest): Fate {
    const listed = this.listed.size > 0 && this.listed.get(target);
    if (listed) return listed;
    if (MARKED.test(target)) return BAD_FATES.find((fate) => target.startsWith(FATE_MARKERS[fate])) ?? 'live';
    if (!(this.settings.strictTokens ? REAL_TOKEN : LOOSE_TOKEN).test(target)) return 'malformed';
    const place = placeOf(digest, this.settings.seed);
    return this.shares.find(({ below }) => place < below)?.fate ?? 'live';
  }
}
