// A lookup has each of a person's messages, as docs/on-call.md says, and agrees with the results.
import type { Call, Found } from './evidence.js';
import type { Check, Facts, Row } from './facts.js';
import { dayMs } from './schedule.js';

/** The id of the row's campaign, or its own. */
const idOf = ({ campaign, id }: Row) => campaign?.status.id ?? id;
const idOfFound = ({ campaign, id }: Found) => campaign ?? id;

/** It was taken before the lookup began, and can have been neither deleted nor removed when that ended. */
function mustBeFound({ campaign, submission, start }: Row, lookup: Call, { evidence, doubts }: Facts): boolean {
  if (!campaign) {
    const call = submission?.call;
    return !!call && !call.answer?.repeat && call.toMs < lookup.fromMs && lookup.toMs - start.fromMs < dayMs;
  }
  const { status, launch, corrects } = campaign;
  const wasThere = corrects
    ? evidence.rests.some(
        ({ atMs, campaigns }) => atMs <= lookup.fromMs && campaigns.some(({ id }) => id === status.id),
      )
    : doubts.tookEffect(launch.call) && launch.call.toMs < lookup.fromMs;
  const mayBeDeleted = evidence.deletions.some((one) => one.status.id === status.id && one.call.fromMs <= lookup.toMs);
  return wasThere && !mayBeDeleted && lookup.toMs - status.createdAtMs < 30 * dayMs;
}

function agrees(found: Found, { result, settledByMs }: Row, lookup: Call): boolean {
  if (!result) return true;
  if (found.outcome === 'pending') return lookup.fromMs <= settledByMs;
  return (['outcome', 'messageId', 'attempts', 'maybeSent'] as const).every((name) => found[name] === result[name]);
}

export const lookupsAgree: Check = {
  promise: "A lookup has a person's messages, with their results",
  *breaches(facts) {
    const { evidence, doubts } = facts;
    for (const { token, who, call } of evidence.lookups) {
      if (!call.answer || !doubts.tookEffect(call)) continue;
      const asked = `the lookup of ${who} at @${call.fromMs}`;
      const rows = [...facts.deliveries].flatMap(({ target, rows }) => (target === token ? rows : []));
      for (const found of call.answer) {
        const id = idOfFound(found);
        const candidates = rows.filter((row) => idOf(row) === id);
        if (found.target !== token) yield { detail: `${asked} has a message to ${found.target}` };
        if (call.answer.filter((other) => idOfFound(other) === id).length > Math.max(1, candidates.length))
          yield { detail: `${asked} has ${id} too often` };
        if (candidates.length > 0 && !candidates.some((row) => agrees(found, row, call)))
          yield { detail: `${asked} has ${JSON.stringify(found)}, and not ${JSON.stringify(candidates[0]?.result)}` };
      }
      for (const row of rows) {
        const id = idOf(row);
        if (id !== undefined && mustBeFound(row, call, facts) && !call.answer.some((found) => idOfFound(found) === id))
          yield { detail: `${asked} lacks ${row.name}` };
      }
    }
  },
};
