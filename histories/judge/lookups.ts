// A lookup has each of a person's messages, as docs/on-call.md says, and agrees with the results.
import { everyoneListed, mayBeErased } from './erasure.js';
import type { Call } from './evidence.js';
import type { Check, Facts, Row } from './facts.js';
import { installationOf, isNameOf, isSkippedAtReading, isUserIdOf } from './lists.js';
import type { Found } from './readings.js';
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

/** A token does not find the rows that have only its installation ID. Of a shared device's rows, one is sure to be found. */
function leadsTo(who: string, { recipient, listed, result }: Row): boolean {
  if (who === recipient.target || who === installationOf(recipient.target)) return true;
  return isUserIdOf(recipient, who) && (listed.length === 1 || !isSkippedAtReading(result ?? {}));
}

/** Any call may have listed it, even one whose campaign the store has forgotten since. */
const isTheirs = ({ target }: Found, who: string, facts: Facts): boolean =>
  everyoneListed(facts).some((one) => one.target === target && isNameOf(one, who));

function agrees(found: Found, { result, settledByMs }: Row, lookup: Call): boolean {
  if (!result) return true;
  if (found.outcome === 'pending') return lookup.fromMs <= settledByMs;
  return (['outcome', 'messageId', 'attempts', 'maybeSent'] as const).every((name) => found[name] === result[name]);
}

export const lookupsAgree: Check = {
  promise: "A lookup has a person's messages, with their results",
  *breaches(facts) {
    const { evidence, doubts } = facts;
    for (const { who, call } of evidence.lookups) {
      if (!call.answer || !doubts.tookEffect(call)) continue;
      const asked = `the lookup of ${who} at @${call.fromMs}`;
      const rows = [...facts.deliveries].flatMap(({ rows }) =>
        rows.filter(({ listed }) => listed.some((one) => isNameOf(one, who))),
      );
      const isSame = (found: Found, row: Row) =>
        idOfFound(found) === idOf(row) && found.target === row.recipient.target;
      for (const found of call.answer) {
        const id = idOfFound(found);
        const candidates = rows.filter((row) => isSame(found, row));
        // One that is found by its key, or just as it is being erased.
        if (found.target === '' && mayBeErased('', facts, call.toMs)) continue;
        if (!isTheirs(found, who, facts)) yield { detail: `${asked} has a message to ${found.target}` };
        if (
          call.answer.filter((other) => idOfFound(other) === id && other.target === found.target).length >
          Math.max(1, candidates.length)
        )
          yield { detail: `${asked} has ${id} too often` };
        if (candidates.length > 0 && !candidates.some((row) => agrees(found, row, call)))
          yield { detail: `${asked} has ${JSON.stringify(found)}, and not ${JSON.stringify(candidates[0]?.result)}` };
      }
      for (const row of rows) {
        if (mayBeErased(row.recipient.target, facts, call.toMs)) continue;
        const isDue = idOf(row) !== undefined && leadsTo(who, row) && mustBeFound(row, call, facts);
        if (isDue && !call.answer.some((found) => isSame(found, row))) yield { detail: `${asked} lacks ${row.name}` };
      }
    }
  },
};
