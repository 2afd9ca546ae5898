// FCM's side of a calm history: it answers as the model says, and what it gets is held against the model.
import type { Effect } from '../../src/emulator/model.js';
import type { Request } from '../judge/evidence.js';
import { retryAfterMs } from '../model/sending.js';
import type { Model, Sending, Trouble } from '../model/state.js';
import type { Stage } from '../stage.js';

const retryAfter = retryAfterMs / 1000;
const effects: Record<Trouble, Effect> = {
  dead: { answer: 'unregistered' },
  refused: { answer: 'bad-device-token' },
  busy: { answer: 'device-rate', retryAfter },
  unclear: { answer: 'internal', deliver: true, retryAfter },
};
/** The model's times are those at which steps began, and a call may take this long to reach the store. */
const maxCallMs = 3000;

const deadlineOf = ({ atMs, lifetimeMs }: Request) => (lifetimeMs === undefined ? 0 : atMs + lifetimeMs);

function isAlike(sending: Sending, request: Request): boolean {
  const hasItsLifetime = Math.abs(deadlineOf(request) - (sending.deadlineMs ?? 0)) < maxCallMs;
  const names = ['message', 'version', 'target', 'dryRun', 'nickname'] as const;
  return hasItsLifetime && names.every((name) => sending[name] === request[name]);
}

export class Ledger {
  /** While this is so, FCM delivers each request and never answers. */
  hangs = false;
  #judged = 0;
  /** By device, the tags that it has had, by their names in the model. */
  readonly #tags = new Map<string, Map<string | undefined, string | undefined>>();
  readonly #stage: Stage;

  constructor(stage: Stage, model: Model) {
    this.#stage = stage;
    stage.fcm.faults.add((_, request) => {
      if (request && this.hangs) return { answer: 'hang', deliver: true };
      const trouble = request && model.troubles.get(request.target);
      return trouble && effects[trouble];
    });
  }

  /** Those that have come since the last comparison. */
  get fresh(): Request[] {
    return this.#stage.evidence.requests.slice(this.#judged);
  }

  mismatch(sendings: readonly Sending[]): string | undefined {
    // Both go in the order of their deadlines, so that none takes the request of another that ends just after it.
    const expected = sendings.toSorted((a, b) => (a.deadlineMs ?? 0) - (b.deadlineMs ?? 0));
    const fresh = this.fresh.toSorted((a, b) => deadlineOf(a) - deadlineOf(b));
    const left = new Set(fresh);
    this.#judged += fresh.length;
    const isKnown = ({ target, tagName }: Sending) => this.#tagsOf(target).has(tagName);
    for (const sending of [...expected.filter(isKnown), ...expected.filter((one) => !isKnown(one))]) {
      const { target, tagName } = sending;
      const tags = this.#tagsOf(target);
      const alike = fresh.filter((request) => isAlike(sending, request));
      const hasItsTag = ({ tag }: Request) =>
        tags.has(tagName) ? tags.get(tagName) === tag : ![...tags.values()].includes(tag);
      const request = alike.find((one) => left.has(one) && hasItsTag(one));
      if (!request) return `FCM did not get ${JSON.stringify(sending)}${alike[0] ? ', but with another tag' : ''}`;
      left.delete(request);
      if (alike.length === 1) tags.set(tagName, request.tag);
    }
    const [extra] = left;
    return extra && `FCM got ${extra.message} ${extra.version ?? ''} for ${extra.target} at @${extra.atMs}`;
  }

  #tagsOf(target: string) {
    const tags =
      this.#tags.get(target) ?? new Map([[undefined, undefined] as [string | undefined, string | undefined]]);
    this.#tags.set(target, tags);
    return tags;
  }
}
