import { invalid } from '../contract/errors.js';
import { type Digest, placeOf } from './chance.js';
import type { ModelSettings } from './settings.js';

/** A target that starts with one of these has that fate. */
export const fateMarkers = {
  dead: 'dead-',
  malformed: 'malformed-',
  otherProject: 'other-project-',
  badApnsKey: 'bad-apns-key-',
  hot: 'hot-',
} as const;

type BadFate = keyof typeof fateMarkers;
export type TargetFate = 'live' | BadFate;

const badFates = Object.keys(fateMarkers) as BadFate[];
const marked = new RegExp(`^(?:${Object.values(fateMarkers).join('|')})`);
const looseToken = /^[\w:.-]+$/;
const realToken = /^(?:[\w-]+:APA91b[\w-]{100,}|[cdef][\w-]{21})$/;

/** What FCM will always say about a device. */
export class Fates {
  readonly #listed = new Map<string, BadFate>();
  readonly #shares: { fate: BadFate; below: number }[] = [];
  readonly #settings: ModelSettings;

  constructor(settings: ModelSettings) {
    this.#settings = settings;
    let below = 0;
    for (const fate of badFates) {
      const chosen = settings[fate];
      if (typeof chosen !== 'number') for (const target of chosen) this.#listed.set(target, fate);
      else if (chosen > 0) {
        below += chosen;
        this.#shares.push({ fate, below });
      }
    }
    if (below > 1 + 1e-9) throw invalid(`The shares of ${badFates.join(', ')} add up to more than 1.`);
  }

  of(target: string, digest: Digest): TargetFate {
    const listed = this.#listed.size > 0 ? this.#listed.get(target) : undefined;
    if (listed) return listed;
    if (marked.test(target)) return badFates.find((fate) => target.startsWith(fateMarkers[fate])) ?? 'live';
    if (!(this.#settings.strictTokens ? realToken : looseToken).test(target)) return 'malformed';
    const place = placeOf(digest, this.#settings.seed);
    return this.#shares.find(({ below }) => place < below)?.fate ?? 'live';
  }
}
