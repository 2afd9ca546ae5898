// A lookup has each of a person's messages, as docs/on-call.md says, and agrees with the results.

import { mayBeListedDead, wasKnownDead } from './dead.js';
import { everyoneListed, mayBeErased } from './erasure.js';
import type { Call } from './evidence.js';
import type { Check, Facts, Row } from './facts.js';
import { installationOf, isNameOf, isSkippedAtReading, isUserIdOf } from './lists.js';
import type { Recipient } from './orders.js';
import type { Found, Lookup } from './readings.js';
import { keptMs } from './records.js';
import { dayMs } from './schedule.js';
import { optOutOf } from './suppressions.js';

/** The id of the row's campaign, or its own. */
const idOf = ({ campaign, id }: Row) => campaign?.status.id ?? id;
const idOfFound = ({ campaign, id }: Found) => campaign ?? id;

/** It was taken before the lookup began, and can have been neither deleted nor removed when that ended. */
function mustBeFound(
  { campaign, submission, start }: Row,
  lookup: Call,
  { evidence, doubts, campaigns }: Facts,
): boolean {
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
  return wasThere && !mayBeDeleted && lookup.toMs - status.createdAtMs < keptMs(status, campaigns);
}

/** A token does not find the rows that have only its installation ID. Of a shared device's rows, one is sure to be found. */
function leadsTo(who: string, { recipient, listed, result }: Row): boolean {
  if (who === recipient.target || who === installationOf(recipient.target)) return true;
  return isUserIdOf(recipient, who) && (listed.length === 1 || !isSkippedAtReading(result ?? {}));
}

/** Any call may have listed it, even one whose campaign the store has forgotten since. */
const isTheirs = ({ target }: Found, who: string, facts: Facts): boolean =>
  everyoneListed(facts).some((one) => one.target === target && isNameOf(one, who));

function agrees(found: Found, { result, settledByMs, recipient }: Row, lookup: Call): boolean {
  if (!result) return true;
  if (result.outcome === 'accepted' && (found.userId ?? undefined) !== recipient.userId) return false;
  if (found.outcome === 'pending') return lookup.fromMs <= settledByMs;
  return (['outcome', 'messageId', 'attempts', 'maybeSent'] as const).every((name) => found[name] === result[name]);
}

export const lookupsAgree: Check = {
  promise: "A lookup has a person's messages, with their results",
  *breaches(facts) {
    const { evidence, doubts } = facts;
    for (const { who, call } of evidence.lookups) {
      if (!call.answer || !doubts.tookEffect(call)) continue;
      const { messages } = call.answer;
      const asked = `the lookup of ${who} at @${call.fromMs}`;
      const rows = [...facts.deliveries].flatMap(({ rows }) =>
        rows.filter(({ listed }) => listed.some((one) => isNameOf(one, who))),
      );
      const isSame = (found: Found, row: Row) =>
        idOfFound(found) === idOf(row) && found.target === row.recipient.target;
      for (const found of messages) {
        const id = idOfFound(found);
        const candidates = rows.filter((row) => isSame(found, row));
        // One that is found by its key, or just as it is being erased.
        if (found.target === '' && mayBeErased('', facts, call.toMs)) continue;
        if (!isTheirs(found, who, facts)) yield { detail: `${asked} has a message to ${found.target}` };
        if (
          messages.filter((other) => idOfFound(other) === id && other.target === found.target).length >
          Math.max(1, candidates.length)
        )
          yield { detail: `${asked} has ${id} too often` };
        if (candidates.length > 0 && !candidates.some((row) => agrees(found, row, call)))
          yield { detail: `${asked} has ${JSON.stringify(found)}, and not ${JSON.stringify(candidates[0]?.result)}` };
      }
      for (const row of rows) {
        if (mayBeErased(row.recipient.target, facts, call.toMs)) continue;
        const isDue = idOf(row) !== undefined && leadsTo(who, row) && mustBeFound(row, call, facts);
        if (isDue && !messages.some((found) => isSame(found, row))) yield { detail: `${asked} lacks ${row.name}` };
      }
    }
  },
};

/** What the lookup of someone whom no erasure has touched has wrong, beside its list of messages. */
function* faultsIn(lookup: Lookup, who: string, call: Call, facts: Facts): Generator<string> {
  const { evidence } = facts;
  for (const { target, messageId, message } of lookup.messages) {
    const sent = evidence.requests.find(
      (one) => !one.dryRun && one.target === target && one.body.includes(`${messageId}"`),
    );
    const { name, version, nickname } = message?.data ?? {};
    if (sent && message && [name, version, nickname].join() !== [sent.message, sent.version, sent.nickname].join())
      yield `shows ${JSON.stringify(message.data)} for ${target}, which got another`;
    const isListed = lookup.deadTokens.some((one) => one.target === target);
    if (target && !isListed && wasKnownDead(target, call, evidence)) yield `does not say that ${target} is dead`;
  }
  for (const { target } of lookup.deadTokens)
    if (!mayBeListedDead(target, call.fromMs, facts)) yield `calls ${target} dead`;
  for (const { category } of evidence.suppressions) {
    const { surely, maybe } = optOutOf(who, category, call, facts);
    const isListed = lookup.suppressions.some((one) => one.who === who && one.category === (category ?? null));
    if (isListed ? !maybe : surely) yield `is wrong about their opt-out of ${category ?? 'everything'}`;
  }
  for (const { usedBy } of lookup.allowances)
    for (const use of usedBy) {
      const rows = [...facts.deliveries].flatMap(({ rows }) =>
        rows.filter((row) => idOf(row) === (use.campaign ?? use.id)),
      );
      const isExempt = ({ campaign, submission }: Row) =>
        campaign
          ? campaign.corrects || campaign.status.dryRun || !campaign.status.category
          : !submission?.order.category;
      if (rows.some(isExempt)) yield `counts ${use.campaign ?? use.id} against a cap`;
    }
  const [{ name = '' } = {}] = evidence.savedAudiences;
  const isTheirs = (row: { target: string }) => lookup.savedRows.some(({ target }) => target === row.target);
  const mayBeRemoved = evidence.otherChanges.some(({ action }) => action === 'removeAudience');
  const isSaved = evidence.savedAudiences.some((one) => one.call.answer && one.call.toMs < call.fromMs);
  const lacks = (list: Recipient[]) =>
    list.some((row) => (row.target === who || isUserIdOf(row, who)) && !isTheirs(row));
  if (isSaved && !mayBeRemoved && facts.savedLists(name, call).every(lacks)) yield `lacks a row of "${name}"`;
}

/** What it still has of someone who was erased, and whom nothing has named since. */
function* tracesIn({ savedRows, deadTokens }: Lookup, who: string, call: Call, facts: Facts): Generator<string> {
  const { erasures, savedAudiences, requests } = facts.evidence;
  const erasure = erasures.find((one) => one.names.includes(who) && one.call.answer && one.call.toMs < call.fromMs);
  if (!erasure) return;
  if (savedRows.length > 0 && savedAudiences.every((one) => one.call.toMs < erasure.call.fromMs))
    yield 'has their row in a saved audience';
  for (const { target } of deadTokens)
    if (
      requests.every(
        (one) => one.target !== target || one.answeredAtMs + facts.evidence.terms.leaseMs < erasure.call.fromMs,
      )
    )
      yield `has their dead token ${target}`;
}

export const lookupsAnswerForAccess: Check = {
  promise: 'A lookup shows what a person got, and their saved rows, dead tokens, opt-outs and allowances',
  *breaches(facts) {
    const { lookups, erasures, forgotten } = facts.evidence;
    for (const { who, call } of forgotten.length > 0 ? [] : lookups) {
      if (!call.answer) continue;
      const mayBeTouched = erasures.some((one) => one.call.fromMs <= call.toMs);
      const faults = mayBeTouched ? tracesIn(call.answer, who, call, facts) : faultsIn(call.answer, who, call, facts);
      for (const fault of faults) yield { detail: `the lookup of ${who} at @${call.fromMs} ${fault}` };
    }
  },
};
