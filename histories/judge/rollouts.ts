// An abort never raises traffic, as docs/rollouts.md says.
import type { Check } from './facts.js';
import { capOverruns } from './rates.js';

export const abortedLimitHolds: Check = {
  promise: 'An aborted rollout keeps its starting limit until it is cleared',
  *breaches(facts) {
    const { rollouts, requests, forgotten } = facts.evidence;
    if (forgotten.length > 0) return;
    const notUrgent = new Set(
      [...facts.deliveries].flatMap(({ rows, requests }) =>
        rows.every(({ priority }) => priority !== 'urgent') ? requests : [],
      ),
    );
    const replacing = rollouts.filter(({ command }) => command === 'start' || command === 'clear');
    for (const { command, call } of rollouts) {
      const { plan } = (call.answer ?? {}) as { plan?: { use: string; fromRps: number } };
      if (command !== 'abort' || plan?.use !== 'grow') continue;
      const untilMs = Math.min(
        ...replacing.flatMap((later) => (later.call.toMs >= call.fromMs ? later.call.fromMs : [])),
      );
      const limited = requests.filter(
        (request) =>
          notUrgent.has(request) && request.atMs > call.toMs + facts.doubts.lagMs(request) && request.atMs < untilMs,
      );
      yield* capOverruns(facts, limited, () => Math.max(1, plan.fromRps));
    }
  },
};
