// Everyone who was taken has exactly one outcome, and it stays.

import { mayBeErased } from './erasure.js';
import type { Request } from './evidence.js';
import type { Breach, Campaign, Check, Facts } from './facts.js';
import type { Reading, Report } from './readings.js';
import { replacesOnScreen } from './reruns.js';
import { dayMs, defaultKeptMs, hourMs } from './schedule.js';

const counted = ['accepted', 'dead', 'failed', 'expired', 'unknown', 'skipped', 'cancelled', 'pending'] as const;

/** What `given` has beyond `targets`, or nothing if it lacks one of them. An empty target stands for any that is erased. */
function surplus(given: readonly { target: string }[], targets: readonly string[], facts: Facts): string[] | undefined {
  const left = given.map(({ target }) => target);
  const isErased = (target: string) => mayBeErased(target, facts);
  for (const target of targets.toSorted().reverse()) {
    const place = target === '' ? left.findIndex(isErased) : left.indexOf(target);
    if (place < 0) return undefined;
    left.splice(place, 1);
  }
  return left;
}

/** From its end. */
export const keptMs = ({ id }: { id: string }, campaigns: Campaign[]): number =>
  campaigns.find(({ status }) => status.id === id)?.launch.order.keepResultsMs ?? defaultKeptMs;

export const oldResultsGo: Check = {
  promise: 'Results are removed once their time is up',
  *breaches({ evidence: { rests, lives, silences, terms }, last, campaigns, deliveries }) {
    // A round of retention begins as a process starts or wakes. One that a long sleep cuts in two is not repeated at once.
    const roundsMs = [...lives.map(({ working }) => working.fromMs), ...silences.map(({ toMs }) => toMs)];
    const sleeps = silences.filter(({ fromMs, toMs }) => Number.isFinite(toMs) && toMs - fromMs > hourMs);
    if (sleeps.some(({ fromMs }) => roundsMs.some((atMs) => Math.abs(fromMs - atMs) < 100 * terms.storeTripMs + 200)))
      return;
    // Only a round of retention that came after the faults is sure to have been completed.
    const isOver = (endMs: number) => (rests[0]?.atMs ?? endMs) < endMs && endMs + hourMs / 2 < last.atMs;
    for (const { status, results, deleted } of last.campaigns)
      if (results && !deleted && !status.corrects && isOver(status.activeAtMs + keptMs(status, campaigns)))
        yield { detail: `"${status.id}" still has its rows at @${last.atMs}` };
    for (const { name, id = '', settledByMs } of [...deliveries].flatMap(({ rows }) => rows))
      if (last.singles.get(id) && isOver(settledByMs + dayMs))
        yield { detail: `${name} is still there at @${last.atMs}` };
  },
};

export const nothingIsLost: Check = {
  promise: 'What was taken stays in the store',
  *breaches({ evidence, doubts, last, campaigns, strayCampaigns }) {
    for (const id of strayCampaigns) yield { detail: `no call can have made the campaign "${id}"` };
    for (const { call } of evidence.launches)
      if (doubts.tookEffect(call) && !last.campaigns.some(({ status }) => status.id === call.answer?.id))
        yield { detail: `the campaign "${call.answer?.id}" is gone` };
    for (const { atMs, campaigns: read, singles } of evidence.readings) {
      for (const { status, results } of read)
        if (!results && (status.pending > 0 || atMs - status.activeAtMs < keptMs(status, campaigns)))
          yield { detail: `the rows of "${status.id}" were gone at @${atMs}` };
      for (const { call } of evidence.submissions) {
        const young = call.toMs < atMs && atMs - call.fromMs < dayMs && !call.answer?.repeat;
        if (young && call.answer && doubts.tookEffect(call) && !singles.get(call.answer.id))
          yield { detail: `the single send ${call.answer.id} was not found at @${atMs}` };
      }
    }
  },
};

export const forgottenSinglesReturn: Check = {
  promise: 'A process puts back the single sends that the store forgot',
  *breaches({ evidence, last }) {
    for (const { order, call, offers = [call] } of evidence.submissions) {
      const stayed = offers.every(({ process }) => evidence.lives[process]?.working.toMs === Number.POSITIVE_INFINITY);
      if (!call.answer || call.answer.repeat || !stayed || last.atMs - call.fromMs >= dayMs) continue;
      const result = last.singles.get(call.answer.id);
      const name = `${order.message} to ${order.target} (${call.answer.id})`;
      if (!result) yield { detail: `${name} is gone` };
      const arrival = ({ message, target, body }: Request) =>
        message === order.message && target === order.target && body.includes(`${result?.messageId}"`);
      if (result?.messageId && !evidence.requests.some(arrival))
        yield { detail: `${name} has the result of another message` };
    }
  },
};

export const everyoneHasARow: Check = {
  promise: "A campaign's rows are its audience",
  *breaches(facts) {
    for (const campaign of facts.campaigns)
      if (!isWholeAudience(facts, campaign))
        yield {
          detail: `"${campaign.status.id}" has ${campaign.results.length} rows, which are not the audience that it was given`,
        };
  },
};

function isWholeAudience(facts: Facts, { launch, corrects, results }: Campaign): boolean {
  const { evidence, campaigns } = facts;
  const { to } = launch.order;
  const targets = results.map(({ target }) => target);
  const isSameAs = (given: readonly { target: string }[]) => surplus(given, targets, facts)?.length === 0;
  if (corrects) return surplus(corrects.results, targets, facts) !== undefined;
  if ('people' in to) return isSameAs(to.people);
  if ('saved' in to) return facts.savedLists(to.saved, launch.call).some(isSameAs);
  // The outcomes that a resend chose by may since have been forgotten.
  if (evidence.forgotten.length > 0) return true;
  const source = campaigns.find(({ status }) => status.id === to.campaign);
  const replaces = source !== undefined && replacesOnScreen(launch.order, source.launch.order);
  const chosen = (source?.results ?? []).filter(({ outcome }) => to.outcomes.some((wanted) => wanted === outcome));
  const isSafe = ({ outcome, maybeSent }: (typeof chosen)[number]) => outcome === 'accepted' || !maybeSent || replaces;
  // A row that had been erased by then is taken whatever became of it, since it can only be skipped.
  const eligible = chosen.filter((row) => isSafe(row) || row.erased);
  const hadEnded =
    source?.status.state === 'finished' && source.status.activeAtMs + evidence.terms.leaseMs < launch.call.fromMs;
  const left = surplus(eligible, targets, facts);
  return left !== undefined && (!hadEnded || left.length <= eligible.filter((row) => !isSafe(row)).length);
}

export const countsAddUp: Check = {
  promise: "A campaign's counts are those of its rows",
  breaches: ({ evidence }) => evidence.readings.flatMap(({ campaigns }) => campaigns.flatMap(miscounts)),
};

function miscounts({ status, results }: Reading['campaigns'][number]): Breach[] {
  if (!results) return [];
  const found = {
    ...(Object.fromEntries(
      counted.map((name) => [name, results.filter(({ outcome }) => outcome === name).length]),
    ) as Record<(typeof counted)[number], number>),
    total: results.length,
    maybeSent: results.filter(({ outcome, maybeSent }) => maybeSent && outcome !== 'pending').length,
  };
  // Until a cancel has counted its last row, the rows that it has counted may still be listed as pending.
  if (status.state === 'cancelled' && status.pending > 0 && found.pending >= status.pending) {
    found.cancelled += found.pending - status.pending;
    found.pending = status.pending;
  }
  return Object.entries(found)
    .filter(([name, count]) => status[name as 'total'] !== count)
    .map(([name, count]) => ({
      detail: `"${status.id}" counts ${status[name as 'total']} as ${name}, and has ${count} such rows`,
    }));
}

export const outcomesAreFinal: Check = {
  promise: 'An outcome that was told is the recorded one',
  *breaches({ deliveries, last }) {
    // A caller who sleeps for longer than a result is kept can only be told that it is unknown.
    const isGone = ({ id, result }: Report) => result.reason === 'lost-by-store' && !last.singles.get(id);
    for (const { rows, allRequests: requests } of deliveries)
      for (const { name, result, reports } of rows)
        for (const { process, atMs, result: told } of reports.filter((report) => !isGone(report)))
          if (result && (told.outcome !== result.outcome || told.messageId !== result.messageId))
            yield {
              detail: `process ${process} told at @${atMs} that ${name} was ${told.outcome}, and it is ${result.outcome} (${result.messageId})`,
              requests,
            };
  },
};
