// The quota's history counts the requests in FCM's ledger, as docs/operations.md says.
import { kindOf } from './answers.js';
import { overlap } from './doubts.js';
import type { Request } from './evidence.js';
import type { Check, Facts } from './facts.js';
import type { Usage } from './readings.js';
import { dayMs, hourMs } from './schedule.js';

const counted: Record<keyof Usage, (request: Request) => boolean> = {
  requests: () => true,
  throttled: ({ status }) => status === 429,
  clientErrors: ({ status }) => status >= 400 && status < 500 && status !== 429,
};

/** A little under the 90 days for which counts are kept, since those begin at a midnight. */
const keptMs = 88 * dayMs;
/** A process that cannot write its counts for this long gives them up. */
const maxUnwrittenMs = 6 * hourMs;

/** By when its sender had surely written the request's count. Infinity if it may never have. */
function writtenByMs(request: Request, { evidence }: Facts): number {
  const { terms, lives, silences, forgotten } = evidence;
  const own = silences.filter(({ process = request.process }) => process === request.process);
  // A 401, 403 or 404 may wait a second, and then for a probe, to learn whose fault it is.
  const waitsMs = kindOf(request) === 'denied' || request.status === 404 ? 1000 + 2 * terms.timeoutMs : 0;
  const calmMs = waitsMs + terms.usageWriteMs + terms.renewMs;
  const endMs = lives[request.process]?.toMs ?? Number.POSITIVE_INFINITY;
  let fromMs = request.answeredAtMs;
  for (const silence of own)
    if (overlap(silence, { fromMs, toMs: Math.min(fromMs + calmMs, endMs) })) fromMs = Math.max(fromMs, silence.toMs);
  const span = { fromMs: request.atMs, toMs: Math.min(fromMs + calmMs, endMs) };
  const mayBeLost =
    fromMs >= endMs || span.toMs - span.fromMs > maxUnwrittenMs || forgotten.some((one) => overlap(one, span));
  return mayBeLost ? Number.POSITIVE_INFINITY : span.toMs;
}

export const usageAgrees: Check = {
  promise: 'The usage history counts the requests made',
  *breaches(facts) {
    const { usages, requests } = facts.evidence;
    for (const { answer, fromMs, toMs } of usages) {
      if (!answer) continue;
      const made = requests.filter(({ unprocessed, atMs }) => !unprocessed && atMs <= toMs);
      const written = made.filter((request) => toMs - request.atMs < keptMs && writtenByMs(request, facts) < fromMs);
      for (const [name, counts] of Object.entries(counted)) {
        const [min, shown, max] = [
          written.filter(counts).length,
          answer[name as keyof Usage],
          made.filter(counts).length,
        ];
        if (shown < min || shown > max)
          yield { detail: `${name} was ${shown} at @${fromMs}, and not ${min} to ${max}` };
      }
    }
  },
};
