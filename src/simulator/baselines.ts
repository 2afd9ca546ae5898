// The two senders that people write without pushpace. Both put urgent messages first, which flatters them.
import Denque from 'denque';
import type { Refusal } from '../fcm/transport.js';
import { envelopeOf } from '../policy/ramp.js';
import { defaultRetryWindowMs, retryDelayMs } from '../policy/retry.js';
import type { Scenario } from './scenario.js';
import { message, type Outcomes, type Player, play, type Run, targetOf } from './stage.js';
import type { World } from './world.js';

interface Send {
  recipient: number;
  attempts: number;
  firstAtMs: number;
}

interface Rules {
  name: string;
  /** Messages under way at once. Each keeps its place while it waits for a retry. */
  maxOpen: number;
  perSecond: number;
  /** `undefined` gives the message up. */
  retryAfterMs(send: Send, refusal: Refusal, world: World): number | undefined;
}

const tickMs = 10;
const timeoutMs = 15_000;

/** `sendEach` from enough callers to reach twice the quota while FCM is healthy. */
export function fullSpeed({ settings, fcm }: Scenario): Rules {
  const perSecond = (2 * settings.quotaPerMinute) / 60;
  return {
    name: 'full speed',
    maxOpen: Math.max(500, (perSecond * (fcm.latency + tickMs)) / 1000),
    perSecond,
    // The Node Admin SDK: four retries of a 503, a reset or a timeout, the first at once, with no jitter.
    retryAfterMs({ attempts }, { kind, status, retryAfterMs }) {
      if (attempts > 4 || (status !== 503 && !(kind === 'unclear' && status === undefined))) return undefined;
      const waitMs = retryAfterMs ?? (attempts === 1 ? 0 : 250 * 2 ** attempts);
      return waitMs <= 60_000 ? waitMs : undefined;
    },
  };
}

/** An even rate at pushpace's own ceiling, with pushpace's own backoff, and nothing else. */
export function fixedThrottle({ settings }: Scenario): Rules {
  return {
    name: 'fixed throttle',
    maxOpen: Number.POSITIVE_INFINITY,
    perSecond: envelopeOf(settings.quotaPerMinute, 0).ceiling,
    retryAfterMs({ attempts, firstAtMs }, refusal, { clock, random }) {
      if (!['target-rate', 'quota', 'overload', 'unclear', 'unsent'].includes(refusal.kind)) return undefined;
      const waitMs = retryDelayMs(attempts, refusal, random());
      return clock.elapsedMs + waitMs - firstAtMs < defaultRetryWindowMs ? waitMs : undefined;
    },
  };
}

export function playBaseline(scenario: Scenario, world: World, rules: Rules): Promise<Run> {
  const { clock, fcm } = world;
  const outcomes: Outcomes = { accepted: 0, dead: 0, givenUp: 0, pending: 0 };
  const urgent = new Denque<number>();
  const retries = new Denque<Send>();
  const rest = new Denque<number>();
  /** By tick. */
  const due = new Map<number, (Send | keyof Outcomes)[]>();
  let open = 0;
  let credit = 0;

  function attempt(send: Send): void {
    const body = JSON.stringify({ message: { ...message, token: targetOf(send.recipient) } });
    const { verdict, latencyMs } = fcm.exchange(body, clock, timeoutMs);
    send.attempts++;
    const waitMs = typeof verdict === 'string' ? undefined : rules.retryAfterMs(send, verdict, world);
    const end = typeof verdict === 'string' ? 'accepted' : verdict.kind === 'unregistered' ? 'dead' : 'givenUp';
    const tick = Math.ceil((clock.elapsedMs + Math.max(1, latencyMs + (waitMs ?? 0))) / tickMs);
    const events = due.get(tick) ?? [];
    due.set(tick, events);
    events.push(waitMs === undefined ? end : send);
  }

  function begin(queue: Denque<number>): Send | undefined {
    const recipient = open < rules.maxOpen ? queue.shift() : undefined;
    if (recipient === undefined) return undefined;
    open++;
    return { recipient, attempts: 0, firstAtMs: clock.elapsedMs };
  }

  function tick(): void {
    for (const event of due.get(clock.elapsedMs / tickMs) ?? []) {
      if (typeof event !== 'string') retries.push(event);
      else {
        outcomes[event]++;
        outcomes.pending--;
        open--;
      }
    }
    due.delete(clock.elapsedMs / tickMs);
    // Whole requests of credit that went unused are not saved.
    credit = (credit % 1) + (rules.perSecond * tickMs) / 1000;
    for (; credit >= 1; credit--) {
      const send = begin(urgent) ?? retries.shift() ?? begin(rest);
      if (!send) break;
      attempt(send);
    }
    clock.after(tickMs, tick);
  }

  const add: Player['singles'] = (first, count, priority) => {
    for (let index = 0; index < count; index++) (priority === 'urgent' ? urgent : rest).push(first + index);
    outcomes.pending += count;
  };
  clock.after(0, tick);
  return play(scenario, world, rules.name, {
    campaign: async (first, { recipients, priority }) => add(first, recipients, priority),
    singles: add,
    outcomes: async () => ({ ...outcomes }),
  });
}
